import assert from "node:assert/strict";
import { isTakenFurther } from "../../lib/claude/taken_further.ts";
import { calendarAt, parseAt } from "../../lib/schedule/one_off.ts";

const local = (day, hour, minute = 0) => new Date(2027, 0, day, hour, minute).getTime() / 1000;
const NOW = local(1, 12) + 20;

Deno.test("--at takes a time of day, a date and time, a duration or now", () => {
  for (
    const [text, at] of [
      ["22:00", local(1, 22)],
      ["6:30", local(2, 6, 30)],
      ["12:00", local(1, 12)],
      ["11:59", local(2, 11, 59)],
      ["10PM", local(1, 22)],
      ["12:15 am", local(2, 0, 15)],
      ["2027-01-05 22:00", local(5, 22)],
      ["2027-01-05T07:05", local(5, 7, 5)],
      ["+3h", NOW + 3 * 3600],
      ["now", NOW],
    ]
  ) assert.equal(parseAt(text, NOW), at, text);
});

Deno.test("--at refuses what is past, or no time", () => {
  assert.throws(() => parseAt("2026-12-31 22:00", NOW), /it is past/);
  const bad = ["", "22", "+3", "3h", "24:00", "7:60", "13pm", "2027-02-30 10:00", "2027-01-05"];
  for (const text of bad) assert.throws(() => parseAt(text, NOW), /use 22:00/, text);
});

Deno.test("a one-off entry fires at the first whole minute from its time", () => {
  assert.equal(calendarAt(local(5, 22)).expression, "0 22 5 1 *");
  assert.equal(calendarAt(local(31, 23, 59) + 1).expression, "0 0 1 2 *");
});

Deno.test("only an answer, or a prompt that awaits one, takes a conversation further", () => {
  const user = (content, more) => ({ type: "user", message: { content }, ...more });
  const answer = { type: "assistant", message: { model: "claude-opus" } };
  const own = { type: "assistant", message: { model: "<synthetic>" } };
  const limit = { ...own, isApiErrorMessage: true };
  const path = Deno.makeTempFileSync();
  const textOf = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
  const before = textOf([user("Migrate"), answer, limit]);
  for (
    const [rows, isFurther] of [
      [[], false],
      [[user("<command-name>/exit</command-name>"), { type: "last-prompt" }], false],
      [[user("Caveat", { isMeta: true }), user("<bash-input>ls</bash-input>"), own], false],
      [[user("continue"), limit], false],
      [[user([{ type: "text", text: "Do it another way" }])], true],
      [[user("continue"), answer, limit], true],
    ]
  ) {
    Deno.writeTextFileSync(path, before + textOf(rows));
    assert.equal(isTakenFurther(path, before.length), isFurther, textOf(rows));
  }
  Deno.removeSync(path);
});
