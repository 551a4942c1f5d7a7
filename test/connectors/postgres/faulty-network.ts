import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout } from "node:timers/promises";

/** What becomes of a chunk that a client sends. After a hang, that connection passes nothing, not even a close. */
type Fate = "pass" | "hang before" | "hang after";

/** A way to a real PostgreSQL on loopback, which can refuse connections, slow them, or leave them open and silent. */
export class FaultyNetwork {
  url = "";
  /** What becomes of new connections. */
  newOnes: "pass" | "reset" | "hang" = "pass";
  fateOf: (sent: string) => Fate = () => "pass";
  /** How long each chunk from the server takes. */
  chunkMs = 0;
  connections = 0;
  /** How many connections were used after they had hung. */
  usedWhileHung = 0;
  readonly #server = createServer({ allowHalfOpen: true });
  readonly #sockets = new Set<Socket>();
  readonly #hangs: (() => void)[] = [];

  static async to(url: string): Promise<FaultyNetwork> {
    const network = new FaultyNetwork();
    const address = new URL(url);
    const { hostname, port } = address;
    network.#server.on("connection", (client) => network.#join(client, connect(Number(port), hostname)));
    await once(network.#server.listen(0, hostname), "listening");
    address.port = String((network.#server.address() as AddressInfo).port);
    network.url = address.href;
    return network;
  }

  hangOpenOnes(): void {
    for (const hang of this.#hangs) hang();
  }

  stopListening(): void {
    this.#server.close();
  }

  close(): void {
    this.stopListening();
    for (const socket of this.#sockets) socket.destroy();
  }

  #join(client: Socket, server: Socket): void {
    this.connections++;
    let isHung = this.newOnes === "hang";
    this.#hangs.push(() => {
      isHung = true;
    });
    for (const socket of [client, server]) this.#sockets.add(socket.on("error", () => {}).setNoDelay());
    for (const event of ["end", "close"]) client.on(event, () => isHung || server.end());
    server.on("close", () => isHung || client.end());
    if (this.newOnes === "reset") return void client.resetAndDestroy();
    client.on("data", (chunk: Buffer) => {
      if (isHung) return void this.usedWhileHung++;
      const fate = this.fateOf(chunk.toString("latin1"));
      if (fate !== "hang before") server.write(chunk);
      isHung = fate !== "pass";
    });
    server.on("data", async (chunk: Buffer) => {
      if (isHung) return void server.pause();
      client.write(chunk);
      if (this.chunkMs === 0) return;
      server.pause();
      await setTimeout(this.chunkMs);
      server.resume();
    });
  }
}
