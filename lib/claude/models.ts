import type { CallerSettings } from "./settings_files.ts";
import type { Invocation } from "./arguments.ts";

export const FAMILIES = ["opus", "sonnet", "haiku", "fable", "mythos"];

/** The family that an alias or a full id names, if it names one. */
export function familyOf(model: string | null | undefined): string | undefined {
  return model?.toLowerCase().split(/[^a-z]+/).find((word) => FAMILIES.includes(word));
}

export function isFamily(model: string | null): boolean {
  return FAMILIES.some((family) => family === model);
}

/** A cheap model of another family, which can show whether a fault is this model's alone. */
export function anotherModel(model: string | null): string {
  return familyOf(model) === "haiku" ? "sonnet" : "haiku";
}

// Which model a call runs on, as far as that can be told before it starts.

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
