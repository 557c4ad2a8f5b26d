import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that a proxy may serve Databus under a prefix.
  base: "./",
  build: {
    // The first versions that can read a JSON number's own digits.
    target: ["chrome123", "firefox135", "safari18.4"],
    modulePreload: false,
    license: { fileName: "licenses.md" },
    // rules-api/src/console.rs embeds the files by these names.
    rolldownOptions: {
      output: { entryFileNames: "console.js", assetFileNames: "console[extname]" },
    },
  },
  server: { proxy: { "/api/v1": process.env.DATABUS_URL ?? "http://127.0.0.1:7070" } },
});
