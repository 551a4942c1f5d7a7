import { freshTopic } from "../../services.ts";
import { logContract } from "../log-contract.ts";
import { connectLog, dropBefore, recreateTopic } from "./broker.ts";

logContract("Kafka", async () => ({
  log: await connectLog(),
  createTopic: async (name, partitions) => void (await freshTopic({ name, partitions })),
  dropBefore,
  recreateTopic,
}));
