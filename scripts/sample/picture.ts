// Draws docs/report.png, the README's picture of the report, from a synthetic week.

import { Home } from "../bench/home.ts";
import { ROOT } from "../run.ts";
import { openBrowser } from "./browser.ts";
import { writeSample } from "./history.ts";
import { SAMPLE_JOBS } from "./jobs.ts";

/** A Monday morning. */
const NOW = Date.UTC(2027, 0, 11, 8) / 1000;

using home = new Home("ours");
await writeSample(home.path, { jobs: SAMPLE_JOBS, days: 8, now: NOW });
const args = ["report", "--since", "7d", "--html", "week.html"];
const { code, stderr } = await home.guard(args, { CLAUDE_GUARD_NOW: `${NOW}` });
if (code !== 0) throw new Error(stderr);

await using browser = await openBrowser();
const page = await browser.newPage({ viewport: { width: 1000, height: 800 } });
await page.goto(`file://${home.path}/week.html`);
const { y, height } = (await page.locator(".card:has(.plot)").boundingBox())!;
const clip = { x: 0, y: 0, width: 1000, height: y + height + 20 };
await page.screenshot({ path: `${ROOT}/docs/report.png`, fullPage: true, clip });
