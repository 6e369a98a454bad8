// The page in a real browser. Set SCREENSHOTS to a folder to keep a picture of each case.

import assert from "node:assert/strict";
import { openBrowser } from "../../scripts/sample/browser.ts";
import { writeSample } from "../../scripts/sample/history.ts";
import { SAMPLE_JOBS } from "../../scripts/sample/jobs.ts";
import { needs } from "../schedule/tools.ts";
import { HOUR, NOW } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

const MORNING = NOW + 20 * HOUR;
const SCREENS = [
  { viewport: { width: 360, height: 740 }, colorScheme: "dark" },
  { viewport: { width: 1280, height: 800 }, colorScheme: "light" },
];
const MARKUP = `<img src=x onerror=alert(1)></style><script>alert(2)</script>"'&amp;`;
const LABELS = [
  "日報と、とても長い名前のついた仕事のまとめ",
  "تقرير-يومي",
  "ночная-сборка",
  "W".repeat(80),
  "com.acme.agents.nightly-tests.frontend",
  "com.acme.agents.nightly-tests.backend",
];

const like = (label, index) => ({ ...SAMPLE_JOBS[index % SAMPLE_JOBS.length], label });
const FORTY = Array.from({ length: 40 }, (_, index) => ({
  ...like(`${SAMPLE_JOBS[index % SAMPLE_JOBS.length].label}-${index}`, index),
  ...index > 12 && { asks: undefined, failures: undefined },
}));
const AWKWARD = [
  ...LABELS.map((label, index) => ({
    ...like(label, index),
    words: label.repeat(9),
    commits: [label.repeat(2)],
  })),
  { ...like(`<b>"label"`, 4), words: MARKUP, commits: [MARKUP], asks: MARKUP },
];

/** One of each serves all the tests, since they take longer to open than a report to check. */
let browser;
let page;
Deno.test.afterAll(() => browser?.close());

/** Runs in the page: the elements that stick out of the screen or their card, or cut their text. */
function stickingOut() {
  return [...document.body.querySelectorAll("*")].filter((element) => {
    const frame = (element.parentElement.closest(".card") ?? document.body).getBoundingClientRect();
    const { left, right, width } = element.getBoundingClientRect();
    const isCut = getComputedStyle(element).overflow !== "visible";
    return width > 0 && (isCut || left < frame.left - 1 || right > frame.right + 1);
  }).map(({ outerHTML }) => outerHTML.slice(0, 100));
}

for (
  const [name, jobs, days] of [
    ["nothing", [], 1],
    ["one job for a day", [SAMPLE_JOBS[4]], 1],
    ["one job for a year", [SAMPLE_JOBS[4]], 365],
    ["a few jobs for a week", SAMPLE_JOBS, 7],
    ["forty jobs for a day", FORTY, 1],
    ["forty jobs for a month", FORTY, 30],
    ["awkward text", AWKWARD, 1],
  ]
) {
  e2e(
    `the page of ${name} fits the screen, asks for nothing and keeps text as text`,
    async (box) => {
      box.now = MORNING;
      if (jobs.length > 0) await writeSample(box.home, { jobs, days: days + 1, now: MORNING });
      assert.equal((await box.run(["report", "--since", `${days}d`, "--html", "r.html"])).code, 0);
      browser ??= await openBrowser();
      page ??= await browser.newPage();
      for (const screen of SCREENS) {
        await page.setViewportSize(screen.viewport);
        await page.emulateMedia({ colorScheme: screen.colorScheme });
        const requests = [];
        page.on("request", (request) => requests.push(request.url()));
        await page.setContent(box.read("r.html"));
        const folder = Deno.env.get("SCREENSHOTS");
        const path = `${folder}/${name.replaceAll(" ", "-")}-${screen.viewport.width}.png`;
        if (folder) await page.screenshot({ path, fullPage: true });
        assert.deepEqual(await page.evaluate(stickingOut), []);
        const width = await page.evaluate("document.documentElement.scrollWidth");
        assert.deepEqual([width, requests.length], [screen.viewport.width, 0]);
        const unwanted = "script, img, body b:not(header b), a:not([href^='#']), [title]";
        assert.equal(await page.locator(unwanted).count(), 0);
        for (const link of await page.locator("nav a").all()) {
          assert.equal(await page.locator(await link.getAttribute("href")).count(), 1);
        }
        assert.deepEqual(
          await page.locator(".row:not(.quota) .name").allTextContents(),
          jobs.map(({ label }) => label).sort(),
        );
        if (jobs !== AWKWARD) continue;
        for (const place of [".needs p", "blockquote", ".commits span"]) {
          assertHas((await page.locator(place).allTextContents()).join(), MARKUP);
        }
      }
    },
    needs("chromium"),
  );
}
