import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { jobsOf } from "../support/agent.ts";
import { assertHas } from "../support/sandbox.ts";
import { refuse, say, useTools } from "./support/answers.ts";
import { FORMATS, userSettings, withClaude } from "./support/real.ts";

const CALL = "claude -p hi --permission-mode default";
const bash = (command) => ["Bash", { command }];
const OVERLOADED = refuse(529, "overloaded_error", "Overloaded");
const GENERATE = { a: bash("python3 gen.py --all") };

withClaude(
  "the flags that a denial's alert advises allow just what was denied",
  async (box, api) => {
    box.write("gen.py", "open('generated', 'w')");
    box.write(`${box.root}/else where/notes`, "Walrus");
    const calls = {
      ...GENERATE,
      b: bash("ls && mkdir -p made 2>&1 | tail -3; python3 -m gen 'a; b' && touch inline"),
      c: ["Write", { file_path: box.path("a note.md"), content: "Hello" }],
      d: ["Read", { file_path: `${box.root}/else where/notes` }],
    };
    api.answer = useTools(calls);
    await box.job("j", CALL);
    assertHas(box.alerts[0], "Bash: python3 gen.py --all", "'Bash(python3 gen.py:*)'");

    const [, flags] = /give claude: (.*)/.exec(box.alerts[0]);
    api.answer = useTools({ ...calls, e: bash("python3 other.py") });
    await box.job("k", `${CALL} ${flags}`);
    assert.deepEqual(box.alerts[1].match(/^Denied: .*/gm), ["Denied: Bash: python3 other.py"]);
    assert.deepEqual(["generated", "inline", "a note.md"].map((it) => box.read(it)), [
      "",
      "",
      "Hello",
    ]);
  },
);

withClaude(
  "no flag is advised for what a rule, a hook or Claude itself forbids",
  async (box, api) => {
    const hook = { type: "command", command: "if grep -q hooked; then exit 2; fi" };
    userSettings(box, {
      permissions: { deny: ["Bash(perl:*)"] },
      hooks: { PreToolUse: [{ matcher: "Bash", hooks: [hook] }] },
    });
    api.answer = useTools({
      a: bash("perl x.pl --password=hunter2hunter2"),
      b: bash("ruby hooked.rb"),
      c: ["Write", { file_path: box.path(".git/config"), content: "" }],
      d: bash("node $(cat name)"),
    });
    await box.job("j", CALL);
    assertHas(
      box.alerts[0],
      "a deny or ask rule",
      "a hook refused",
      "no unattended call",
      "a script",
    );
    assert.doesNotMatch(box.alerts[0], /--allowedTools|hunter2/);
  },
);

withClaude("in a folder that is not trusted, the advice is to trust it", async (box, api) => {
  box.write(
    ".claude/settings.json",
    JSON.stringify({ permissions: { allow: ["Bash(python3:*)"] } }),
  );
  await box.shell("git init -q");
  await box.job("j", CALL);
  assert.deepEqual(box.alerts, []);
  api.answer = useTools(GENERATE);
  await box.job("j", CALL);
  assert.deepEqual(box.titles, ["job j was DENIED 1 tool: Bash"]);
  assertHas(box.alerts[0], "is not trusted");
  assert.doesNotMatch(box.alerts[0], /--allowedTools/);
});

const WAYS = {
  "as text": "claude",
  "as JSON": `claude ${FORMATS.json.join(" ")}`,
  "around the shim": PINNED_CLAUDE,
};

for (const [way, claude] of Object.entries(WAYS)) {
  const call = `${claude} -p hi --permission-mode auto`;

  withClaude(`an overloaded check of auto mode is an outage, ${way}`, async (box, api) => {
    // With this, the check is a request of its own, which has no tools.
    box.env.CLAUDE_CODE_AUTO_MODE_SERVER = "0";
    const isCheck = ({ tools, text }) => tools.length === 0 && text.includes("gen.py");
    api.answer = (request) =>
      (isCheck(request) ? OVERLOADED : request.tools.length > 0 ? useTools(GENERATE) : say("OK"))(
        request,
      );
    box.write("TODO.md", "- [ ] Generate\n");
    await box.job("j", call, ["--tasks", "TODO.md"]);
    const [{ last_result, last_reason }] = await jobsOf(box);
    assert.deepEqual([last_result, box.alerts, box.read("TODO.md")], [
      "deferred",
      [],
      "- [ ] Generate\n",
    ]);
    assertHas(last_reason, "auto mode's check");
  });

  withClaude(
    `auto mode with no check at all is a failure and no denial, ${way}`,
    async (box, api) => {
      api.answer = useTools(GENERATE);
      await box.job("j", call);
      assert.deepEqual(box.titles, ["job j FAILED"]);
      assertHas(box.alerts[0], "another --permission-mode");
    },
  );
}

withClaude(
  "a call that may wait goes on once auto mode's check answers again",
  async (box, api) => {
    box.env.CLAUDE_CODE_AUTO_MODE_SERVER = "0";
    api.answer = ({ tools, text, results }) => {
      if (tools.length === 0) return (text.includes("gen.py") ? OVERLOADED : say("OK"))();
      if (!results.a) return useTools(GENERATE)({ results });
      return say(text.includes("I could not.") ? "Now I could." : "I could not.")();
    };
    const options = ["--catch-up", "--retry-delay", "0"];
    const { code, stdout } = await box.job("j", "claude -p hi --permission-mode auto", options);
    assert.deepEqual([code, stdout, box.alerts], [0, "Now I could.\n", []]);
  },
);
