import assert from "node:assert/strict";
import { mannerOf, readArguments, split } from "../../lib/claude/arguments.ts";

Deno.test("calls that make no model request need no quota", () => {
  for (
    const args of [
      ["auth", "login"],
      ["mcp", "list"],
      ["update"],
      ["daemon", "status"],
      ["project", "purge"],
      ["--model", "opus", "sandbox", "status"],
      ["remote-control"],
      ["--init-only"],
      ["-p", "/model"],
      ["-p", "/model sonnet"],
      ["-p", "/usage x"],
      ["/context\nall", "--print"],
      ["-p", "/compact"],
    ]
  ) assert.equal(readArguments(args).needsQuota, false, args.join(" "));
});

Deno.test("calls that only resemble those need quota", () => {
  for (
    const args of [
      ["-p", "update"],
      ["-p", "--system-prompt", "--help", "x"],
      ["-p", "daemon"],
      ["project status, please"],
      ["auto-mode", "critique"],
      ["-p", " /usage"],
      ["-p", "/usage-report"],
      ["-p", "/model/notes.md is wrong"],
      ["-p", "/goal the tests pass"],
      ["-p", "/compact", "--continue"],
      ["-p", "/usage", "--input-format", "stream-json"],
      ["-p", "--add-dir", "/data", "/config"],
      ["-p", "hi", "--append-system-prompt", "--init-only"],
    ]
  ) assert.equal(readArguments(args).needsQuota, true, args.join(" "));
});

Deno.test("a list takes every word up to the next flag", () => {
  assert.deepEqual(
    split(["--tools", "Read", "Grep", "-p", "--tools=Edit", "hi"]).map(({ raw }) => raw),
    [
      ["--tools", "Read", "Grep"],
      ["-p"],
      ["--tools=Edit"],
      ["hi"],
    ],
  );
});

Deno.test("short flags are read the same when they are joined", () => {
  for (const args of [["-cp", "stop"], ["-pc", "stop"], ["-c", "-p", "stop"]]) {
    const [{ print, prompt, needsQuota }, manner] = [readArguments(args), mannerOf(args)];
    assert.deepEqual([print, prompt, needsQuota], [true, "stop", true]);
    assert.deepEqual([manner.continuable, manner.unnamed], [true, false]);
  }
});

Deno.test("arguments that cannot be read for sure, or twice, are not continued", () => {
  for (
    const [line, why] of [
      ["-p --new-flag hi", /word after --new-flag/],
      ["-p fix it", /more than one prompt/],
      ["-p hi --mcp-config a.json /dev/fd/63", /--mcp-config can be read only once/],
      ["-p hi --system-prompt-file=/dev/stdin", /--system-prompt-file can be read only once/],
    ]
  ) {
    const { continuable, unrepeatable } = mannerOf(line.split(" "));
    assert.equal(continuable, false);
    assert.match(unrepeatable, why);
  }
});

Deno.test("a call that hands its conversation to the background is known", () => {
  const inBackground = (...args) => readArguments(args).background;
  assert.deepEqual([inBackground("--bg", "hi"), inBackground("-p", "--", "--bg")], [true, false]);
});
