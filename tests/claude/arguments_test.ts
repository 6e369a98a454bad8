import assert from "node:assert/strict";
import { readArguments, split } from "../../lib/claude/arguments.ts";

Deno.test("calls that make no model request need no quota", () => {
  for (
    const args of [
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
