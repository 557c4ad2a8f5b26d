//! Conditions, templates, the scan and the rule index of Databus.
