/** Flink and Spark both reach into these packages, and their own launchers open them too. */
export const openedModules =
  "lang lang.invoke lang.reflect io net nio text time util util.concurrent util.concurrent.atomic"
    .split(" ")
    .map((name) => `java.${name}`)
    .concat("sun.nio.ch", "sun.nio.cs", "sun.security.action", "sun.util.calendar", "jdk.internal.ref")
    .map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`);
