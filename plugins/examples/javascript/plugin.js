// Drops small purchases, and gives the others a tier that templates can use as {var.tier}.

import { DROP, emit, plugin, reject } from "./databus-plugin.js";

export const { init, process } = plugin((config) => {
  if (typeof config.at_least !== "number") throw new Error("at_least must be a number");
  return {
    needs: { fields: ["$.amount"] },
    process(event) {
      const amount = event.field("$.amount");
      if (typeof amount !== "number") return reject("$.amount is not a number");
      if (amount < config.at_least) return DROP;
      return emit({ variables: { tier: amount >= 1000 ? "gold" : "silver" } });
    },
  };
});
