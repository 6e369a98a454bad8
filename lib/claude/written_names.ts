// What a conversation shows of the files that its agent may have written.

import { objectOf, textsOf } from "./events.ts";
import { subagentTranscripts, transcriptRows } from "./transcript.ts";
import { isWriting } from "./transcript_facts.ts";

/** The paths that its agent and subagents gave to a tool that edits, and their shell commands. */
export function pathsAndCommandsIn(transcript: string): string[] {
  const texts: string[] = [];
  for (const path of [transcript, ...subagentTranscripts(transcript)]) {
    for (const row of transcriptRows(path, undefined, ['"tool_use"'])) {
      for (const { type, name, input } of [objectOf(row.message).content].flat().map(objectOf)) {
        if (type !== "tool_use" || !isWriting(String(name), objectOf(input))) continue;
        const { file_path, notebook_path, command } = objectOf(input);
        texts.push(...textsOf([file_path, notebook_path, command]));
      }
    }
  }
  return texts;
}
