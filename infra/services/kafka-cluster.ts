import { join } from "node:path";
import { formatBroker, kafka, newClusterId } from "./kafka.ts";
import { emptyFolder } from "./programs.ts";
import type { Launch, Service } from "./service.ts";
import { home, host, ports } from "./settings.ts";

const ids = [0, 1, 2];
const brokerPort = (id: number): number => ports.kafkaCluster + 2 * id;
const controllerPort = (id: number): number => brokerPort(id) + 1;

/** Three brokers that outlive the loss of any one. A broker that is launched again keeps its data. */
export function kafkaCluster(): Service[] {
  const clusterId = newClusterId();
  return ids.map((id) => {
    const name = `kafka-${id}`;
    const address = `${host}:${brokerPort(id)}`;
    let prepared: Promise<Launch> | undefined;
    const prepare = async (): Promise<Launch> => {
      const data = await emptyFolder(join(home, "data", name));
      const settings = {
        "process.roles": "broker,controller",
        "node.id": id,
        "controller.quorum.voters": ids.map((each) => `${each}@${host}:${controllerPort(each)}`).join(),
        "controller.listener.names": "CONTROLLER",
        listeners: `PLAINTEXT://${address},CONTROLLER://${host}:${controllerPort(id)}`,
        "log.dirs": join(data, "log"),
        "auto.create.topics.enable": false,
        "default.replication.factor": 3,
        "min.insync.replicas": 2,
        "transaction.state.log.num.partitions": 3,
        "log.cleaner.dedupe.buffer.size": 16 << 20,
      };
      const { args, ...server } = await formatBroker(data, settings, clusterId);
      return { ...server, args: ["-XX:TieredStopAtLevel=1", ...args] };
    };
    return {
      ...kafka,
      name,
      address,
      ports: [brokerPort(id), controllerPort(id)],
      stopSignal: "SIGKILL",
      prepare() {
        prepared ??= prepare();
        return prepared;
      },
    };
  });
}
