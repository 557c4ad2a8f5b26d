//! Several paths that are followed together, so that each object is searched once.

use std::iter::repeat_n;

use smallvec::SmallVec;

use crate::{Json, Path, json::Names, path::Step};

const MISSING: u32 = u32::MAX;

/// Each value on the way has a place, and the event's own is the first.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// The place that each path ends at.
    ends: Vec<usize>,
    /// The members that are asked of the object at a place. An object comes before those in it.
    objects: Vec<(usize, Names<usize>)>,
    /// The rest of each path that goes on by another step, from one place to another.
    others: Vec<(usize, Path, usize)>,
    last_place: usize,
}

/// What each path led to in one event.
pub struct Found<'a> {
    root: Json<'a>,
    ends: &'a [usize],
    /// By place.
    nodes: SmallVec<u32, 32>,
}

impl Paths {
    /// Returns its number, for [`Found::get`].
    pub fn add(&mut self, path: &Path) -> usize {
        let mut place = 0;
        for (depth, step) in path.steps.iter().enumerate() {
            let Step::Member(name) = step else {
                let (steps, written) = (path.steps[depth..].to_vec(), path.written.clone());
                self.last_place += 1;
                self.others
                    .push((place, Path { steps, written }, self.last_place));
                place = self.last_place;
                break;
            };
            place = self.member(place, name);
        }
        self.ends.push(place);
        self.ends.len() - 1
    }

    fn member(&mut self, object: usize, name: &str) -> usize {
        let known = self.objects.binary_search_by_key(&object, |it| it.0);
        let (Ok(at) | Err(at)) = known.inspect_err(|&at| {
            self.objects.insert(at, (object, Names::default()));
        });
        let place = self.objects[at].1.entry(name);
        if *place == 0 {
            self.last_place += 1;
            *place = self.last_place;
        }
        *place
    }

    #[inline]
    pub fn find<'a>(&'a self, root: Json<'a>) -> Found<'a> {
        let mut nodes: SmallVec<_, _> = repeat_n(MISSING, self.last_place + 1).collect();
        self.follow(root, &mut nodes);
        let ends = &self.ends;
        Found { root, ends, nodes }
    }

    /// Of members with one name, the last counts.
    fn follow(&self, root: Json, nodes: &mut [u32]) {
        let at = |node| (node != MISSING).then(|| root.at(node));
        nodes[0] = root.index();
        for (object, names) in &self.objects {
            if let Some(object) = at(nodes[*object]) {
                names.each_in(object, |&place, node| nodes[place] = node);
            }
        }
        for (from, rest, to) in &self.others {
            let found = at(nodes[*from]).and_then(|json| rest.find(json));
            nodes[*to] = found.map_or(MISSING, Json::index);
        }
    }
}

impl<'a> Found<'a> {
    #[inline]
    pub fn get(&self, number: usize) -> Option<Json<'a>> {
        let node = self.nodes[self.ends[number]];
        (node != MISSING).then(|| self.root.at(node))
    }

    /// The values of all paths that have one.
    pub fn all(&self) -> impl Iterator<Item = Json<'a>> {
        (0..self.ends.len()).filter_map(|number| self.get(number))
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
