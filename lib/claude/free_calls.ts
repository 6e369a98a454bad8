// The calls that make no model request. They are never refused, and prove nothing of the quota.

/** Subcommands, the hidden ones and those of older versions included. */
export const FREE_SUBCOMMANDS = (
  "accept-program agents attach auth auto-mode bridge config daemon doctor gateway import install " +
  "kill logs mcp migrate-installer plugin plugins project purge rc remote remote-control respawn " +
  "rm sandbox self-hosted-runner setup-token stop sync update upgrade"
).split(" ");

/** Flags that print something, set something up or hand a session off. */
export const FREE_FLAGS = (
  "-v --version -h --help --bg --background --cloud --desktop --environment --init-only " +
  "--rewind-files"
).split(" ");

/** Slash commands that the CLI answers itself, if only to say that they need a terminal. */
const LOCAL_COMMANDS = (
  "add-dir agents autocompact clear color config context cost diff effort exit export fast focus " +
  "heapdump help hooks list-agents login logout mcp memory model new output-style permissions " +
  "plugin release-notes reload-plugins reload-skills reset resume settings skills stats status " +
  "tasks theme usage"
).split(" ");
/** These ask the model about the conversation so far, if there is one. */
const SUMMARISING_COMMANDS = ["compact", "recap", "rename"];

export function isFreeSubcommand([first, second]: string[]): boolean {
  return FREE_SUBCOMMANDS.includes(first) && `${first} ${second}` !== "auto-mode critique";
}

/** The name of the slash command that a prompt is. After a space, it is plain text to Claude. */
export function slashCommandIn(prompt: string): string | undefined {
  return /^\/([\w:.-]+)(?:\s|$)/.exec(prompt)?.[1];
}

/** Whether Claude's built-in command for this prompt needs no model. */
export function isLocalCommand(prompt: string, resumes: boolean): boolean {
  const name = slashCommandIn(prompt) ?? "";
  return LOCAL_COMMANDS.includes(name) || prompt.trimEnd() === "/goal" ||
    (!resumes && SUMMARISING_COMMANDS.includes(name));
}
