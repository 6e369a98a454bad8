// Whether a person has gone on with a conversation.

import { objectOf, textsOf } from "./events.ts";
import { transcriptRows } from "./transcript.ts";

/** Claude Code writes its own rows, as for `/exit` or a `!` command, in tags. */
function isPrompt(content: unknown): boolean {
  const parts = Array.isArray(content) ? content.map((part) => objectOf(part).text) : [content];
  return textsOf(parts).some((text) => !text.startsWith("<"));
}

/**
 * Whether the model has answered, or has been asked, since the transcript had this size. Closing a
 * session also adds rows, and a prompt that only met the limit again has changed nothing.
 */
export function isTakenFurther(transcript: string, size: number): boolean {
  let isAsked = false;
  for (const row of transcriptRows(transcript, { from: size })) {
    const { content, model } = objectOf(row.message);
    if (row.isApiErrorMessage) isAsked = false;
    else if (row.type === "assistant" && model !== "<synthetic>") return true;
    else if (row.type === "user" && !row.isMeta && isPrompt(content)) isAsked = true;
  }
  return isAsked;
}
