import type { CliEvent } from "./events.ts";

const EDITORS = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

/** Commands that only look. Claude allows most of them unasked, so their success proves nothing. */
const LOOKS =
  /^(ls|cat|cd|pwd|echo|head|tail|wc|grep|rg|which|stat|file|diff|date|true|sort|uniq|tree|du|find(?!.* -(delete|exec))|git (status|log|diff|show|blame|ls-files|rev-parse))(\s|$)/;

/** Whether this use of a tool may change files. */
export function isWriting(tool: string, input: CliEvent): boolean {
  if (tool !== "Bash") return EDITORS.includes(tool);
  const command = String(input.command).slice(0, 2000).replace(/\d?> ?(&\d|\/dev\/null)/g, "");
  return /[>`]|\$\(/.test(command) ||
    !command.split(/[;&|\n]+/).every((part) => part.trim() === "" || LOOKS.test(part.trim()));
}
