import { execSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  reporter: "list",
  forbidOnly: true,
  workers: 2,
  timeout: 300_000,
  expect: { timeout: 90_000 },
  use: {
    actionTimeout: 60_000,
    viewport: { width: 1366, height: 850 },
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
      args: ["--disable-gpu", "--disable-quic"],
    },
  },
});
