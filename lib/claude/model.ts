// Which model a call runs on, as far as that can be told before it starts.

import type { Invocation } from "./arguments.ts";
import type { CallerSettings } from "./settings_files.ts";

/** Claude ignores these as values of ANTHROPIC_DEFAULT_MODEL. */
const NO_DEFAULTS = ["default", "inherit", "opusplan", "haiku"];
/** The aliases that a variable such as ANTHROPIC_DEFAULT_OPUS_MODEL can point elsewhere. */
const ALIAS = /^(opus|sonnet|haiku|fable)(?:\[1m\])?$/i;

export interface ModelChoice {
  /** Null if the account's own default applies. */
  model: string | null;
  /** False if the call may run on another model than `model`. */
  modelIsSure: boolean;
}

/** `read` gives a variable as claude will see it. */
export function chooseModel(
  invocation: Invocation,
  settings: CallerSettings,
  read: (name: string) => string,
): ModelChoice {
  const named = invocation.model || read("ANTHROPIC_MODEL") || settings.model || "";
  const usual = read("ANTHROPIC_DEFAULT_MODEL");
  const isUsual = ["", "default"].includes(named) && !["", ...NO_DEFAULTS].includes(usual);
  const chosen = isUsual ? usual : named;
  const alias = ALIAS.exec(chosen)?.[1].toUpperCase();
  const model = alias && read(`ANTHROPIC_DEFAULT_${alias}_MODEL`) || chosen || null;
  const plans = (invocation.permissionMode ?? settings.permissionMode) === "plan";
  const mayChange = invocation.mayChangeModel || Boolean(settings.agent) ||
    Boolean(read("CLAUDE_CODE_SUBAGENT_MODEL")) || /^opusplan/i.test(chosen) ||
    // Haiku plans on Sonnet.
    (plans && alias === "HAIKU");
  return { model, modelIsSure: !mayChange };
}
