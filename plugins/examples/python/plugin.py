"""Drops small purchases, and gives the others a tier that templates can use as {var.tier}."""

from dataclasses import dataclass

from databus_plugin import DROP, Event, Needs, Verdict, emit, export, output, reject


@dataclass
class BigSpender:
    at_least: float

    def needs(self) -> Needs:
        return Needs(fields=["$.amount"])

    def process(self, event: Event) -> Verdict:
        amount = event.field("$.amount")
        if not isinstance(amount, int | float):
            return reject("$.amount is not a number")
        if amount < self.at_least:
            return DROP
        tier = "gold" if amount >= 1000 else "silver"
        return emit(output(variables={"tier": tier}))


WitWorld = export(BigSpender)
