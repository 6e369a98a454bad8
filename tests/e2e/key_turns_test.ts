import assert from "node:assert/strict";
import { AGENT } from "../support/agent.ts";
import { SESSION_LIMIT } from "../support/replies.ts";
import { e2e, PAUSE, until } from "../support/sandbox.ts";

/** The call "cut" starts on the plan, and meets the limit after a step, once `meet` is there. */
const CLAUDE = `
case "$*" in *holder*) who=holder ;; *fresh*) who=fresh ;; *) who=cut ;; esac
if [ "$CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR" ]; then
  echo $who >> payers
  [ $who = holder ] && { ${PAUSE}; }
  echo Done; exit
fi
touch began; until [ -f meet ] || [ ! -f began ]; do sleep 0.05; done
${AGENT}`;

e2e("a call with work half done gets the key before one that asked earlier", async (box) => {
  box.env.CLAUDE_GUARD_OVERFLOW_KEY_COMMAND = "echo sk-ant-api03-not-a-real-key";
  box.env.CLAUDE_GUARD_OVERFLOW_MONTHLY_USD = "20";
  box.claude(CLAUDE, SESSION_LIMIT);
  box.write("limit", "");
  const after = (file) => `until [ -f ${file} ]; do sleep 0.05; done`;
  const script = `claude -p cut & ${after("open")}
    claude -p holder --max-budget-usd 1 & ${after("started")}
    claude -p fresh --max-budget-usd 1 & touch meet; wait`;
  const job = box.start(["--job", "j", "--overflow", "9", "--", "sh", "-c", script]);
  await until(() => box.read("began") === "");
  const other = box.script("limited", `printf %s "${SESSION_LIMIT.stdout}"; exit 1`);
  await box.call([], { env: { CLAUDE_REAL_BIN: other } });
  box.write("open", "");
  const locks = () => [...Deno.readDirSync(box.paths.locks)].map(({ name }) => name);
  await until(() => locks().some((name) => name.startsWith("key-line-")));
  box.write("go", "");
  await job.done;
  assert.deepEqual(box.read("payers").split("\n").slice(0, 2), ["holder", "cut"]);
});
