import { shellWord } from "../../lib/base/text.ts";

/** Shell code for `box.claude`: it keeps a transcript of a prompt and `rows`, and prints `text`. */
export function writing(rows, text) {
  const all = [{ type: "user", message: { content: "hi" } }, ...rows];
  return `for word; do case $before in --session-id | --resume) id=$word ;; esac; before=$word; done
mkdir -p "$HOME/.claude/projects/work"
printf '%s\\n' ${all.map((row) => shellWord(JSON.stringify(row))).join(" ")} \\
  >> "$HOME/.claude/projects/work/$id.jsonl"
printf '%s\\n' ${shellWord(text)}`;
}

/** Shell code for `box.claude`: it keeps a transcript, in which it answers with `text`. */
export function answering(text) {
  return writing([{ type: "assistant", message: { content: [{ type: "text", text }] } }], text);
}
