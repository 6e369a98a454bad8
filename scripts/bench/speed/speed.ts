import { Home } from "../home.ts";
import { paragraph, progress } from "../report.ts";
import { timeCalls } from "./calls.ts";
import { timeCommands, timeViews } from "./commands.ts";
import { stoppedHomes, workingHomes } from "./homes.ts";
import { fillHome } from "./large_home.ts";
import { timeRealClaude } from "./real_claude.ts";
import { timeStatusLine } from "./status_line.ts";
import { timeOutput } from "./throughput.ts";
import { MB, type Rounds } from "./timing.ts";

export async function speed(quick: boolean): Promise<void> {
  const scale = quick ? 1 / 16 : 1;
  const rounds = (warmUp: number, timed: number): Rounds => ({ warmUp, timed: quick ? 3 : timed });
  await using server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response("ok"),
  );
  using stack = new DisposableStack();
  const setup = { stack, scale, webhook: `http://127.0.0.1:${server.addr.port}/alerts` };
  progress("filling the homes");
  const { homes, size } = await workingHomes(setup);
  const stopped = await stoppedHomes(setup);

  paragraph("## Speed");
  paragraph(
    "Each time is from starting the process to its exit, with nothing subtracted. The commands " +
      "of a table take turns in a shuffled order, and every exit is checked. " +
      `The large home has ${size.jobs} jobs with full state and logs, and a year of history: ` +
      `${size.records} records in ${(size.bytes / MB).toFixed(0)} MB. The classic guard keeps ` +
      "no history, so it has one time for both homes.",
  );
  progress("timing calls");
  await timeCalls(homes, stopped, rounds(3, 51));
  await timeStatusLine(homes, stopped, rounds(3, 51));
  progress("timing the real claude");
  await timeRealClaude(rounds(2, 15));
  progress("timing the other commands");
  await timeCommands(homes, stopped, rounds(1, 7));
  const usual = stack.use(new Home("ours", setup.webhook));
  await timeViews([[usual, await fillHome(usual, scale / 10)], [homes.large, size]], rounds(1, 7));
  progress("timing output");
  await timeOutput(homes, 1024 * scale, rounds(0, 3));
}
