// The system's Chromium, for looking at the report's page.

import { type Browser, chromium } from "playwright-core";
import { which } from "../../lib/process/programs.ts";

export function openBrowser(): Promise<Browser> {
  const executablePath = which("chromium");
  if (!executablePath) throw new Error("Cannot find chromium: install it with .ci/install-tools");
  return chromium.launch({ executablePath });
}
