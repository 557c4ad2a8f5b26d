//! Decides what one team is told: each trouble once, and then once that all of them are over.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    time::{Duration, Instant},
};

use databus_model::Name;
use serde::{Deserialize, Serialize};

use super::notice::{Event, Notice};

/// For a webhook that is down. Past it, the oldest are lost.
const MAX_WAITING: usize = 200;
const RULES_IN_A_NOTICE: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Episodes {
    told: BTreeSet<(Subject, Event)>,
    pub outbox: VecDeque<Notice>,
    /// Since when each trouble has been seen, and when last.
    #[serde(skip)]
    seen: HashMap<(Subject, Event), (Instant, Instant)>,
    #[serde(skip)]
    unwell_at: HashMap<Subject, Instant>,
}

/// One rule, or all of the team's rules on a source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub source: Name,
    pub rule: Option<Name>,
}

#[derive(Default)]
pub struct Sightings {
    /// Each with its reason.
    pub troubles: Vec<(Subject, Event, String)>,
    /// In no trouble, but not known to be well. A source's rules share its doubt.
    pub doubtful: BTreeSet<Subject>,
}

impl Episodes {
    /// Returns whether any were forgotten.
    pub fn forget_unless(&mut self, exists: impl Fn(&Subject) -> bool) -> bool {
        let before = self.told.len();
        self.told.retain(|(subject, _)| exists(subject));
        self.told.len() < before
    }

    /// A trouble must last for `patience`, and so must its end. Returns whether there is news.
    pub fn observe(
        &mut self,
        team: &Name,
        sightings: Sightings,
        patience: Duration,
        now: Instant,
    ) -> bool {
        let mut news = Vec::new();
        for (subject, event, reason) in sightings.troubles {
            self.unwell_at.insert(subject.clone(), now);
            let trouble = (subject.clone(), event);
            let (since, last) = self.seen.entry(trouble.clone()).or_insert((now, now));
            *last = now;
            let has_lasted = event == Event::Lost || now - *since >= patience;
            if has_lasted && self.told.insert(trouble) {
                news.push((subject, event, Some(reason)));
            }
        }
        // A held rule is tried again now and then. A source's moments without a router, one for
        // each step of a rolling restart, must not add up.
        self.seen
            .retain(|(subject, _), (_, last)| match subject.rule {
                Some(_) => now - *last <= patience,
                None => *last == now,
            });

        let open = BTreeSet::from_iter(self.told.iter().map(|(subject, _)| subject.clone()));
        self.unwell_at.retain(|subject, _| open.contains(subject));
        let mut recovered = BTreeSet::new();
        for subject in open {
            let source = Subject {
                rule: None,
                ..subject.clone()
            };
            let unwell_at = self.unwell_at.entry(subject.clone()).or_insert(now);
            if sightings.doubtful.contains(&subject) || sightings.doubtful.contains(&source) {
                *unwell_at = now;
            } else if now - *unwell_at > patience {
                recovered.insert(subject);
            }
        }
        self.told
            .retain(|(subject, _)| !recovered.contains(subject));
        news.extend(recovered.into_iter().map(|it| (it, Event::Recovered, None)));

        let has_news = !news.is_empty();
        self.announce(team, news);
        has_news
    }

    /// One outage may hold thousands of rules, and they share a notice.
    fn announce(&mut self, team: &Name, news: Vec<(Subject, Event, Option<String>)>) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (Subject { source, rule }, event, reason) in news {
            let group = groups.entry((event, source, rule.is_some())).or_default();
            group.push((rule.map(|rule| format!("{team}/{rule}")), reason));
        }
        for ((event, source, _), mut group) in groups {
            group.sort();
            for part in group.chunks(RULES_IN_A_NOTICE) {
                let rules = part.iter().map(|(rule, _)| rule.clone()).collect();
                let notice = Notice::new(event, team, &source, rules, part[0].1.as_deref());
                self.outbox.push_back(notice);
            }
        }
        let excess = self.outbox.len().saturating_sub(MAX_WAITING);
        self.outbox.drain(..excess);
    }
}

#[cfg(test)]
mod tests {
    use super::{Event::*, *};

    const PATIENCE: Duration = Duration::from_secs(2);

    fn rule(name: &str) -> Subject {
        Subject {
            source: "s".parse().unwrap(),
            rule: name.parse().ok(),
        }
    }

    /// A letter for each second: held, expiring, lost, its source held (`s`), in doubt (`?`) or
    /// well (`.`). At `!` another server takes over.
    fn told(seconds: &str) -> Vec<(usize, Event)> {
        let (mut episodes, start) = (Episodes::default(), Instant::now());
        let mut told = Vec::new();
        for (second, letter) in seconds.chars().enumerate() {
            let mut sightings = Sightings::default();
            let mut trouble = |event| sightings.troubles.push((rule("r"), event, "why".into()));
            match letter {
                'h' => trouble(Held),
                'e' => trouble(Expiring),
                'l' => trouble(Lost),
                's' => sightings.troubles.push((rule(""), Held, "why".into())),
                '?' => drop(sightings.doubtful.insert(rule(""))),
                '!' => episodes = serde_json::from_value(serde_json::json!(episodes)).unwrap(),
                _ => {}
            }
            let now = start + Duration::from_secs(second as u64);
            episodes.observe(&"t".parse().unwrap(), sightings, PATIENCE, now);
            told.extend(episodes.outbox.drain(..).map(|it| (second, it.event)));
        }
        told
    }

    #[test]
    fn each_trouble_is_told_once_and_their_end_once() {
        let all = [(2, Held), (7, Expiring), (8, Lost), (12, Recovered)];
        assert_eq!(told("hhhhheeell......"), all);
        let twice = [(2, Held), (5, Recovered), (9, Held)];
        assert_eq!(told("hhh....hhhh"), twice);
    }

    #[test]
    fn a_blip_is_not_told_and_a_let_up_is_no_recovery() {
        assert_eq!(told("hh....h...."), []);
        assert_eq!(told("ss.ss.ss.sss"), [(11, Held)]);
        assert_eq!(told("h.h..h..hh.h"), [(2, Held)]);
    }

    #[test]
    fn neither_doubt_nor_a_new_server_repeats_or_ends_a_trouble() {
        assert_eq!(told("hhh??????hhh!hhhh"), [(2, Held)]);
        assert_eq!(told("hhh!...."), [(2, Held), (6, Recovered)]);
    }

    #[test]
    fn many_rules_share_a_few_notices() {
        let mut sightings = Sightings::default();
        let held = |n: u32| (rule(&n.to_string()), Held, String::new());
        sightings.troubles.extend((0..2500).map(held));
        let mut episodes = Episodes::default();

        episodes.observe(
            &"t".parse().unwrap(),
            sightings,
            Duration::ZERO,
            Instant::now(),
        );

        let sizes = episodes
            .outbox
            .iter()
            .map(|it| it.rules.as_ref().unwrap().len());
        assert_eq!(Vec::from_iter(sizes), [1000, 1000, 500]);
    }
}
