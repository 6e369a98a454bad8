// Claude Code's JSON output, cut down to the fields that bear on a verdict.

/** One line for each event, as `stream-json` has them. */
export function jsonLines(events: object[]): string {
  return events.map((event) => `${JSON.stringify(event)}\n`).join("");
}

export function assistantEvent(text: string, fields: object = {}): object {
  const message = { role: "assistant", content: [{ type: "text", text }] };
  return { type: "assistant", message, ...fields };
}

/** Failures of the API too have the subtype "success". */
export function resultEvent(result: string, fields: object = {}): object {
  return { type: "result", subtype: "success", is_error: false, result, ...fields };
}
