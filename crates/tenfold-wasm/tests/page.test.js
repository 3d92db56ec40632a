// Draws digits on the example's page, in Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { chromium } from "playwright-core";

const STROKES = {
  0: [[128, 30], [80, 60], [65, 130], [80, 200], [128, 230], [176, 200], [190, 130], [176, 60], [128, 30]],
  3: [[70, 45], [130, 25], [175, 60], [120, 120], [185, 165], [160, 220], [70, 220]],
  7: [[60, 40], [190, 40], [150, 130], [105, 225]],
};

test("the page reads what is drawn", async (context) => {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  context.after(() => browser.close());
  const page = await browser.newPage();
  await page.route("**/*", (route) => route.fulfill({ path: process.env.TENFOLD_ROOT + new URL(route.request().url()).pathname }));
  await page.goto("http://localhost/examples/web/index.html");
  await page.waitForFunction(() => document.querySelector("output").value !== "Loading…");
  const { x, y, width } = await page.locator("canvas").boundingBox();
  for (const [digit, points] of Object.entries(STROKES)) {
    const [first, ...others] = points.map(([across, down]) => [x + (across * width) / 256, y + (down * width) / 256]);
    await page.click("button");
    assert.equal(await page.textContent("output"), "");
    await page.mouse.move(...first);
    await page.mouse.down();
    for (const point of others) await page.mouse.move(...point, { steps: 4 });
    await page.mouse.up();
    assert.match(await page.textContent("output"), new RegExp(`^${digit} `));
  }
});
