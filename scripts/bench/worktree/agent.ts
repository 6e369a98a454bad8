// A stand-in for claude that does a night's work in the way that the benchmark has written down.

import { shellWord } from "../../../lib/base/text.ts";

export type Night = "good" | "fails" | "gives up" | "breaks the check" | "is killed";

/** In the home. It holds the night's number, and then how the night goes. */
export const NIGHT_FILE = "night";
export const CHECK = "! grep -qs broken night-*";

const GIVING_UP = "I could not finish";

function row(type: string, content: unknown): string {
  return shellWord(JSON.stringify({ type, message: { content } }));
}

const TRANSCRIPT_OF_GIVING_UP = [
  row("user", "Improve this project"),
  row("assistant", [{ type: "tool_use", id: "t", name: "Bash" }]),
  row("user", [{ type: "tool_result", tool_use_id: "t", is_error: true }]),
  row("assistant", [{ type: "text", text: GIVING_UP }]),
];

function result(text: string): string {
  return shellWord(JSON.stringify({ type: "result", subtype: "success", result: text }));
}

/**
 * Shell code. It notes in the home that it ran, and writes `night-NUMBER`, which says "whole" only after a good night. As the model that
 * reads last words, it is never wrong.
 */
export const AGENT = `
if [ -n "$CLAUDE_GUARD_OWN_CALL" ]; then
  grep -q "${GIVING_UP}" && echo ${result("NOT DONE")} || echo ${result("DONE")}
  exit
fi
for word; do [ "$before" = --session-id ] && id=$word; before=$word; done
read -r number how < ~/${NIGHT_FILE}
touch ~/ran-$number
echo half > night-$number
case $how in
  good) echo whole > night-$number; echo Done ;;
  fails) echo "Error: Reached max turns (20)"; exit 1 ;;
  "breaks the check") echo broken > night-$number; echo Done ;;
  "is killed") kill -KILL $(cat ~/pids) $PPID $$ ;;
  "gives up")
    mkdir -p ~/.claude/projects/work
    printf '%s\\n' ${TRANSCRIPT_OF_GIVING_UP.join(" ")} > ~/.claude/projects/work/$id.jsonl
    echo "${GIVING_UP}" ;;
esac`;
