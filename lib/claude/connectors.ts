// claude.ai connectors: the MCP servers, such as Gmail, that come with a stored login. An API key
// has none, and nor has a token from `claude setup-token`.

import { type Argument, valuesOf } from "./arguments.ts";
import { objectOf, textsOf } from "./events.ts";
import { transcriptRows } from "./transcript.ts";

/** The tools of the server "claude.ai Google Drive" are called `mcp__claude_ai_Google_Drive__…`. */
const CONNECTOR_TOOL = /^mcp__(claude_ai_[\w-]+?)(?:__|$)/;

/** The server, such as `claude_ai_Gmail`, if this tool or permission rule is a connector's. */
export function connectorOf(tool: string): string | undefined {
  return CONNECTOR_TOOL.exec(tool)?.[1];
}

/** The connectors whose tools a call's flags ask for. */
export function connectorsNamedIn(parts: Argument[]): string[] {
  const lists = [...valuesOf(parts, "--allowed-tools"), ...valuesOf(parts, "--tools")];
  const rules = lists.flatMap((list) => list.split(/[\s,]+/));
  return [...new Set(rules.flatMap((rule) => connectorOf(rule) ?? []))];
}

/** The connectors whose tools a conversation was ever offered. Nothing if it lists no tools. */
export function connectorsOfferedIn(transcript: string): string[] | undefined {
  const tools: string[] = [];
  let isListed = false;
  for (const row of transcriptRows(transcript, {}, ['"prompt_snapshot"', '"addedNames"'])) {
    // A tool is either in the prompt, or named for the model to look up.
    const { tools: inPrompt, addedNames } = objectOf(row.attachment);
    isListed ||= Array.isArray(inPrompt);
    tools.push(
      ...textsOf(addedNames),
      ...textsOf([inPrompt].flat().map((it) => objectOf(it).name)),
    );
  }
  return isListed ? [...new Set(tools.flatMap((tool) => connectorOf(tool) ?? []))] : undefined;
}

/** A connector as a person knows it, such as `Google Drive`. */
export function connectorName(server: string): string {
  return server.replace(/^claude_ai_/, "").replaceAll("_", " ");
}
