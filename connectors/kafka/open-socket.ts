import { connect, isIP, type OnReadOpts, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import type { ISocketFactoryArgs } from "kafkajs";

const chunkBytes = 256 * 1024;
const keepAliveMs = 60_000;

/** A socket that reads into one buffer again and again, so a listener must copy what it keeps. */
export function openSocket({ host, port, ssl, onConnect }: ISocketFactoryArgs): Socket {
  const buffer = Buffer.allocUnsafeSlow(chunkBytes);
  const onread: OnReadOpts = {
    buffer,
    callback(length) {
      socket.emit("data", buffer.subarray(0, length));
      return true;
    },
  };
  const target = { host, port, onread };
  const socket: Socket = ssl
    ? connectTls({ ...target, ...(isIP(host) === 0 && { servername: host }), ...ssl }, onConnect)
    : connect(target, onConnect);
  return socket.setKeepAlive(true, keepAliveMs);
}
