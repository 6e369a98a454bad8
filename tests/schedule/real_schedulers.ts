// Tests that run beside Debian's cron and a real systemd user manager, on the real clock.

import assert from "node:assert/strict";
import { statOf } from "../../lib/base/files.ts";
import { which } from "../../lib/process/programs.ts";
import { e2e, EXECUTABLE, until } from "../support/sandbox.ts";
import { onlyIf, run } from "./tools.ts";

// cron changes user and group, so a user namespace is not enough: it takes root.
const NAMESPACES = ["--mount", "--pid", "--net"];
const ISOLATED = ["unshare", ...NAMESPACES, "--fork", "--kill-child", "--mount-proc"];

function canRun() {
  const files = ["/etc/debian_version", "/usr/sbin/cron", "/lib/systemd/systemd"];
  return Deno.build.os === "linux" && Deno.uid() === 0 && files.every(statOf) && which("nsenter") &&
    run([...ISOLATED, "true"]).code === 0;
}

/**
 * A test whose sandbox starts everything inside the schedulers' namespaces. `box.sh` runs shell
 * code and `box.guard` the executable. Each must succeed, and gives its output. No crontab line
 * fires before `box.startCron`.
 */
export function withSchedulers(name, body) {
  e2e(name, async (box) => {
    box.now = undefined;
    box.env.XDG_RUNTIME_DIR = "/run/user";
    // The webhook is in another network.
    delete box.env.CLAUDE_GUARD_WEBHOOK_URL;
    const host = box.spawn([...ISOLATED, `${import.meta.dirname}/real_schedulers.sh`, box.root], {
      env: { PATH: "/usr/sbin:/usr/bin:/bin" },
      stdin: "piped",
      stderr: "inherit",
    });
    await until(() => box.read(`${box.root}/ready`) === "");

    const [first] = box.read(`/proc/${host.pid}/task/${host.pid}/children`).split(" ");
    const spawn = box.spawn.bind(box);
    box.spawn = (command, options = {}) => {
      const enter = ["nsenter", `--target=${first}`, ...NAMESPACES];
      return spawn([...enter, "env", `--chdir=${options.cwd ?? box.work}`, ...command], options);
    };
    for (const name of ["crontab", "systemctl"]) {
      box.script(
        `${box.root}/bin/${name}`,
        `[ -f /run/passwd ] || exit 127
        echo "${name} $*" >> ${box.root}/scheduler-calls; exec /usr/bin/${name} "$@"`,
      );
    }
    function output({ code, stdout, stderr }) {
      assert.equal(code, 0, stdout + stderr);
      return stdout;
    }
    box.sh = (code) => box.shell(code).then(output);
    box.guard = (...args) => box.launch([EXECUTABLE, ...args]).done.then(output);
    box.startCron = () => {
      // cron acts when the local minute turns. In this time zone, that is in two seconds.
      const ahead = (60 + 58 - new Date().getUTCSeconds()) % 60;
      const daemon = ["env", "-i", "PATH=/usr/bin:/bin", `TZ=SOON-0:0:${ahead}`, "/usr/sbin/cron"];
      box.spawn([...daemon, "-f"], { stdout: "null", stderr: "null" });
    };
    try {
      await body(box);
    } finally {
      await host.stdin.close();
      await host.status;
    }
  }, onlyIf(canRun()));
}
