// claude.ai connectors: the MCP servers, such as Gmail, that come with a stored login. An API key
// has none, and nor has a token from `claude setup-token`.

import { type Argument, valuesOf } from "./arguments.ts";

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

/** A connector as a person knows it, such as `Google Drive`. */
export function connectorName(server: string): string {
  return server.replace(/^claude_ai_/, "").replaceAll("_", " ");
}
