//! Several paths that are followed together, so that each object is searched once.

use std::iter::repeat_n;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::{Json, Path, json::Short, path::Step};

const MISSING: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub struct Paths {
    root: Branch,
    count: usize,
}

/// What each path led to in one event.
pub struct Found<'a> {
    root: Json<'a>,
    nodes: SmallVec<u32, 32>,
}

#[derive(Clone, Debug, Default)]
struct Branch {
    /// The paths that end here.
    ends: Vec<usize>,
    /// The place in `members` of each short name.
    names: HashMap<Short, usize>,
    members: Vec<Branch>,
    /// The rest of each path whose next step is anything else.
    others: Vec<(usize, Path)>,
}

impl Paths {
    /// Returns its number, for [`Found::get`].
    pub fn add(&mut self, path: &Path) -> usize {
        let (number, mut branch) = (self.count, &mut self.root);
        self.count += 1;
        for (depth, step) in path.steps.iter().enumerate() {
            let short = match step {
                Step::Member(name) => Short::of(name),
                _ => None,
            };
            let Some(short) = short else {
                let (steps, written) = (path.steps[depth..].to_vec(), path.written.clone());
                branch.others.push((number, Path { steps, written }));
                return number;
            };
            let place = *branch.names.entry(short).or_insert(branch.members.len());
            if place == branch.members.len() {
                branch.members.push(Branch::default());
            }
            branch = &mut branch.members[place];
        }
        branch.ends.push(number);
        number
    }

    pub fn find<'a>(&self, root: Json<'a>) -> Found<'a> {
        let mut nodes: SmallVec<_, _> = repeat_n(MISSING, self.count).collect();
        self.root.follow(root, &mut nodes);
        Found { root, nodes }
    }
}

impl<'a> Found<'a> {
    #[inline]
    pub fn get(&self, number: usize) -> Option<Json<'a>> {
        let node = self.nodes[number];
        (node != MISSING).then(|| self.root.at(node))
    }

    /// The values of all paths that have one.
    pub fn all(&self) -> impl Iterator<Item = Json<'a>> {
        (0..self.nodes.len()).filter_map(|number| self.get(number))
    }
}

impl Branch {
    #[inline]
    fn follow(&self, json: Json, found: &mut [u32]) {
        for &number in &self.ends {
            found[number] = json.index();
        }
        for (number, rest) in &self.others {
            found[*number] = rest.find(json).map_or(MISSING, Json::index);
        }
        if !self.members.is_empty() {
            self.follow_members(json, found);
        }
    }

    /// Of members with one name, the last counts.
    fn follow_members(&self, json: Json, found: &mut [u32]) {
        let mut values: SmallVec<u32, 16> = repeat_n(MISSING, self.members.len()).collect();
        let values = values.as_mut_slice();
        for value in json.written_values() {
            if let Some(&place) = value.name().as_short().and_then(|it| self.names.get(&it)) {
                values[place] = value.index();
            }
        }
        for (branch, &value) in self.members.iter().zip(&*values) {
            if value != MISSING {
                branch.follow(json.at(value), found);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::Scanner;

    const NAMES: [&str; 4] = ["a", "b", "\\u0061", "a_name_that_is_not_short"];

    fn value(rng: &mut Rng, depth: u32) -> String {
        let kind = if depth == 0 { 0 } else { rng.u8(..5) };
        let inner = (0..if kind == 0 { 0 } else { rng.u8(..5) }).map(|_| match kind {
            1 => value(rng, depth - 1),
            _ => format!(
                "\"{}\":{}",
                rng.choice(NAMES).unwrap(),
                value(rng, depth - 1)
            ),
        });
        let inner = Vec::from_iter(inner).join(",");
        match kind {
            0 => rng.u32(..).to_string(),
            1 => format!("[{inner}]"),
            _ => format!("{{{inner}}}"),
        }
    }

    #[test]
    fn each_path_leads_where_it_would_alone() {
        let (mut rng, mut scanner) = (Rng::with_seed(1), Scanner::default());
        let steps = [".a", ".b", ".a_name_that_is_not_short", "[0]", "[-1]"];
        for _ in 0..500 {
            let mut path = || {
                let steps = (0..rng.u8(..4)).map(|_| rng.choice(steps).unwrap());
                format!("${}", String::from_iter(steps))
                    .parse::<Path>()
                    .unwrap()
            };
            let (all, mut paths) = ([(); 12].map(|()| path()), Paths::default());
            let numbers = all.each_ref().map(|path| paths.add(path));
            let text = value(&mut rng, 3);
            let root = scanner.scan(text.as_bytes()).unwrap();
            let found = paths.find(root);
            for (path, number) in all.iter().zip(numbers) {
                let [together, alone] = [found.get(number), path.find(root)];
                assert_eq!(
                    together.map(Json::index),
                    alone.map(Json::index),
                    "{path} in {text}"
                );
            }
        }
    }
}
