// What the plugin's hook runs. It is no command for people.

import { noteConversation } from "../../call/following/hook.ts";
import { ledgerPaths, type Plan } from "../command.ts";

export function plan([pid]: string[]): Plan {
  return {
    scope: { writes: ledgerPaths(), network: false },
    run: () => noteConversation(Number(pid)).then(() => 0),
  };
}
