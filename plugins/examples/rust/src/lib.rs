//! Drops small purchases, and gives the others a tier that templates can use as {var.tier}.

use databus_plugin::{Event, Needs, Output, Plugin, Result, Verdict};

/// The step's `config`.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct BigSpender {
    at_least: f64,
}

impl Plugin for BigSpender {
    fn needs(&self) -> Needs {
        Needs::new().field("$.amount")
    }

    fn process(&mut self, event: &Event) -> Result<Verdict> {
        let amount: f64 = event.field("$.amount")?;
        if amount < self.at_least {
            return Ok(Verdict::Drop);
        }
        let tier = if amount >= 1000.0 { "gold" } else { "silver" };
        Ok(Output::new().variable("tier", tier).into())
    }
}

databus_plugin::export!(BigSpender);

#[cfg(test)]
mod tests {
    use databus_plugin::testing::Harness;

    use super::*;

    #[test]
    fn only_large_purchases_get_a_tier() {
        let mut plugin = Harness::<BigSpender>::new(r#"{"at_least": 100}"#).unwrap();
        let gold = Output::new().variable("tier", "gold");
        assert_eq!(plugin.process(r#"{"amount": 2500}"#), gold.into());
        assert_eq!(plugin.process(r#"{"amount": 3}"#), Verdict::Drop);
        assert_eq!(plugin.process("{}"), Verdict::reject("$.amount is missing"));
    }
}
