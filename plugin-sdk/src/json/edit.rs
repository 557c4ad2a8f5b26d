//! Finding, setting, moving and removing fields.
//!
//! Of members with one name the last counts. The others are removed when an edit passes through
//! that name, so that a masked or removed field cannot live on in a duplicate.

use std::ops::Range;

use super::{
    Json, Path,
    document::{Member, Name, Node},
    path::Segment,
};
use crate::Result;

type Edit<'e, 'a> = &'e mut dyn FnMut(&mut Json<'a>) -> Result<()>;

impl<'a> Json<'a> {
    /// The field at `path`, or the first of them.
    pub fn get(&mut self, path: &Path) -> Option<&mut Self> {
        path.segments.iter().try_fold(self, |json, segment| {
            json.find(segment).next().map(|place| json.child(place))
        })
    }

    /// Calls `edit` on each field at `path`.
    pub fn update(
        &mut self,
        path: &Path,
        mut edit: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.visit(&path.segments, &mut edit)
    }

    /// Replaces the field at `path` in its place, or adds it last, with any objects above it.
    pub fn set(&mut self, path: &Path, value: Self) -> Result<()> {
        let outcome = self.put(&path.segments, value);
        Ok(outcome.map_err(|problem| format!("cannot set {path}: {problem}"))?)
    }

    pub fn remove(&mut self, path: &Path) {
        self.take(&path.segments);
    }

    /// Moves the field at `from`, if there is one. Within one object it keeps its place.
    /// Wildcards must be in the part that the paths share, as in `$.a[*].b` and `$.a[*].c`.
    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        let shared = Self::check_rename(from, to)?;
        let (parent, old) = from.segments.split_at(shared);
        let outcome = self.visit(parent, &mut |json| {
            json.relocate(old, &to.segments[shared..])
        });
        Ok(outcome.map_err(|problem| format!("cannot rename {from} to {to}: {problem}"))?)
    }

    /// Whether [`Json::rename`] takes these paths. Gives the number of segments that they share.
    pub fn check_rename(from: &Path, to: &Path) -> Result<usize> {
        let pairs = from.segments.iter().zip(&to.segments);
        let shared = pairs.take_while(|(old, new)| old == new).count();
        let mut own = from.segments[shared..].iter().chain(&to.segments[shared..]);
        if own.any(|segment| *segment == Segment::Wildcard) {
            let problem = "both paths must be the same up to their last *";
            return Err(format!("cannot rename {from} to {to}: {problem}").into());
        }
        Ok(shared)
    }

    /// Removes everything but the fields at `paths`, and the objects and arrays above them.
    pub fn select(&mut self, paths: &[Path]) {
        let paths: Vec<_> = paths.iter().map(|path| &path.segments[..]).collect();
        if !self.retain(&paths) && matches!(self.0, Node::Text(_)) {
            *self = Self::empty_object();
        }
    }

    fn empty_object() -> Self {
        Self(Node::Object(Vec::new()))
    }

    /// The places of the children that `segment` names.
    fn find(&mut self, segment: &Segment) -> Range<usize> {
        let one = |place: Option<usize>| place.map_or(0..0, |place| place..place + 1);
        match (self.open(), segment) {
            (Node::Object(members), Segment::Name(name)) => one(find_member(members, name)),
            (Node::Object(members), Segment::Wildcard) => 0..members.len(),
            (Node::Array(elements), Segment::Wildcard) => 0..elements.len(),
            (Node::Array(elements), &Segment::Index(index)) => {
                let length = elements.len() as i64;
                let place = if index < 0 { index + length } else { index };
                one((0..length).contains(&place).then_some(place as usize))
            }
            _ => 0..0,
        }
    }

    fn child(&mut self, place: usize) -> &mut Self {
        match &mut self.0 {
            Node::Object(members) => &mut members[place].value,
            Node::Array(elements) => &mut elements[place],
            Node::Text(_) => unreachable!("text has no places"),
        }
    }

    fn visit(&mut self, segments: &[Segment], edit: Edit<'_, 'a>) -> Result<()> {
        let Some((segment, rest)) = segments.split_first() else {
            return edit(self);
        };
        (self.find(segment)).try_for_each(|place| self.child(place).visit(rest, edit))
    }

    fn put(&mut self, segments: &[Segment], value: Self) -> Result<()> {
        let Some((segment, rest)) = segments.split_first() else {
            *self = value;
            return Ok(());
        };
        let mut places = self.find(segment);
        if *segment == Segment::Wildcard {
            return places.try_for_each(|place| self.child(place).put(rest, value.clone()));
        }
        if let Some(place) = places.next() {
            return self.child(place).put(rest, value);
        }
        if rest.contains(&Segment::Wildcard) {
            return Ok(());
        }
        if matches!(&self.0, Node::Text(text) if text == "null") {
            *self = Self::empty_object();
        }
        match (&mut self.0, segment) {
            (Node::Object(members), Segment::Name(name)) => {
                let mut child = Self::empty_object();
                child.put(rest, value)?;
                let name = Name::new(serde_json::to_string(name)?);
                members.push(Member { name, value: child });
                Ok(())
            }
            (_, Segment::Name(name)) => Err(format!("what holds {name:?} is no object").into()),
            _ => Err("there is no such element of an array".into()),
        }
    }

    /// Removes every field at `segments`, and gives back the last.
    fn take(&mut self, segments: &[Segment]) -> Option<Self> {
        let (segment, rest) = segments.split_first()?;
        let places = self.find(segment);
        match &mut self.0 {
            Node::Object(members) if rest.is_empty() => {
                Some(members.drain(places).next_back()?.value)
            }
            Node::Array(elements) if rest.is_empty() => elements.drain(places).next_back(),
            _ => places.fold(None, |last, place| self.child(place).take(rest).or(last)),
        }
    }

    fn relocate(&mut self, from: &[Segment], to: &[Segment]) -> Result<()> {
        if let ([Segment::Name(old)], [Segment::Name(new)]) = (from, to)
            && let Node::Object(members) = self.open()
            && let Some(place) = find_member(members, old)
        {
            let before = members[..place].iter().filter(|m| m.is_called(new)).count();
            members.retain(|member| !member.is_called(new));
            members[place - before].name = Name::new(serde_json::to_string(new)?);
            return Ok(());
        }
        let moved = match from {
            [] => Some(std::mem::replace(self, Self::empty_object())),
            _ => self.take(from),
        };
        moved.map_or(Ok(()), |value| self.put(to, value))
    }

    /// Whether any of `paths` was found.
    fn retain(&mut self, paths: &[&[Segment]]) -> bool {
        if paths.iter().any(|path| path.is_empty()) {
            return true;
        }
        // Finding a name removes its duplicates and so moves the others: do that for all first.
        for path in paths {
            self.find(&path[0]);
        }
        let places: Vec<_> = paths.iter().map(|path| self.find(&path[0])).collect();
        let (mut place, mut found, mut below) = (0, false, Vec::new());
        let mut wanted = |child: &mut Self| {
            let through = paths.iter().zip(&places);
            let through = through.filter(|(_, places)| places.contains(&place));
            below.clear();
            below.extend(through.map(|(path, _)| &path[1..]));
            place += 1;
            let wanted = !below.is_empty() && child.retain(&below);
            found |= wanted;
            wanted
        };
        match &mut self.0 {
            Node::Object(members) => members.retain_mut(|member| wanted(&mut member.value)),
            Node::Array(elements) => elements.retain_mut(wanted),
            Node::Text(_) => {}
        }
        found
    }
}

/// The place of the member called `name`, once its earlier duplicates are gone.
fn find_member(members: &mut Vec<Member>, name: &str) -> Option<usize> {
    let last = members.iter().rposition(|member| member.is_called(name))?;
    if !members[..last].iter().any(|member| member.is_called(name)) {
        return Some(last);
    }
    let duplicates = members.extract_if(..last, |member| member.is_called(name));
    Some(last - duplicates.count())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn path(text: &str) -> Path {
        text.parse().unwrap()
    }

    fn edited(text: &str, edit: impl FnOnce(&mut Json)) -> String {
        let mut json = Json::parse(text.as_bytes()).unwrap();
        edit(&mut json);
        json.to_string()
    }

    fn set(json: &mut Json, at: &str, value: impl serde::Serialize) {
        json.set(&path(at), Json::new(&value).unwrap()).unwrap();
    }

    #[test]
    fn untouched_fields_keep_their_order_digits_and_escapes() {
        let before = r#"{"z":1.10,"\u0061":{"n":1e400,"x":0},"s":"\ud800\/"}"#;
        let after = r#"{"z":1.10,"\u0061":{"n":1e400,"x":7},"s":"\ud800\/"}"#;
        assert_eq!(edited(before, |json| set(json, "$.a.x", 7)), after);
    }

    #[test]
    fn an_edited_field_does_not_live_on_in_a_duplicate() {
        let text = r#"{"u":{"p":1},"k":0,"\u0075":{"p":2,"p":3}}"#;
        let removed = edited(text, |json| json.remove(&path("$.u.p")));
        assert_eq!(removed, r#"{"k":0,"\u0075":{}}"#);
        let selected = edited(text, |json| json.select(&[path("$.k"), path("$.u.p")]));
        assert_eq!(selected, r#"{"k":0,"\u0075":{"p":3}}"#);
    }

    #[test]
    fn setting_adds_missing_objects_but_overwrites_no_other_value() {
        let added = edited(r#"{"a":null}"#, |json| set(json, "$.a.b.c", 1));
        assert_eq!(added, r#"{"a":{"b":{"c":1}}}"#);
        let mut json = Json::parse(br#"{"a":5}"#).unwrap();
        let error = json
            .set(&path("$.a.b"), Json::new(&1).unwrap())
            .unwrap_err();
        assert!(error.to_string().starts_with("cannot set $.a.b"));
    }

    #[test]
    fn a_value_that_was_set_can_be_edited_in_turn() {
        let text = edited("{}", |json| {
            set(json, "$.a", json!({"b": [1, 2]}));
            json.remove(&path("$.a.b[-2]"));
        });
        assert_eq!(text, r#"{"a":{"b":[2]}}"#);
    }

    #[test]
    fn renames_keep_their_place_move_between_objects_and_follow_wildcards() {
        for (before, from, to, after) in [
            (r#"{"c":0,"a":1,"b":2}"#, "$.a", "$.c", r#"{"c":1,"b":2}"#),
            (r#"{"a":{"b":1}}"#, "$.a.b", "$.c", r#"{"a":{},"c":1}"#),
            (r#"{"a":{"b":1}}"#, "$.a.b", "$.a", r#"{"a":1}"#),
            (r#"{"a":1}"#, "$", "$.data", r#"{"data":{"a":1}}"#),
            (r#"{"a":1}"#, "$.x", "$.a", r#"{"a":1}"#),
            (r#"[{"a":1},2]"#, "$[*].a", "$[*].b", r#"[{"b":1},2]"#),
        ] {
            let rename = |json: &mut Json| json.rename(&path(from), &path(to)).unwrap();
            assert_eq!(edited(before, rename), after);
        }
    }

    #[test]
    fn selecting_keeps_the_events_own_order_and_nothing_else() {
        let paths = ["$.d", "$.b[*].x", "$.a.missing"].map(path);
        let text = r#"{"a":{"y":1},"b":[{"x":1,"y":2},{"x":3}],"c":4,"d":[5]}"#;
        let selected = edited(text, |json| json.select(&paths));
        assert_eq!(selected, r#"{"b":[{"x":1},{"x":3}],"d":[5]}"#);
        assert_eq!(edited("\"secret\"", |json| json.select(&paths)), "{}");
    }

    #[test]
    fn broken_json_is_an_error() {
        for text in ["", "{", "[1,]", "{\"a\":tru}", "{} x", "1 2", "{1:2}"] {
            assert!(Json::parse(text.as_bytes()).is_err(), "{text}");
        }
    }

    fn random_value(rng: &mut fastrand::Rng, depth: u32) -> Value {
        let size = rng.usize(..4);
        match rng.u32(..=depth.min(3)) {
            0 => json!(rng.u8(..)),
            1 => (0..size).map(|_| random_value(rng, depth - 1)).collect(),
            _ => (0..size)
                .map(|_| (rng.char('a'..='c'), random_value(rng, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn finding_and_replacing_agree_with_a_parsed_tree() {
        let mut rng = fastrand::Rng::with_seed(1);
        let steps = [(".a", "/a"), (".b", "/b"), ("[0]", "/0"), ("[1]", "/1")];
        for _ in 0..5000 {
            let mut tree = random_value(&mut rng, 4);
            let chosen = (0..rng.usize(..4)).map(|_| steps[rng.usize(..steps.len())]);
            let (steps, pointer): (String, String) = chosen.unzip();
            let text = format!("{tree:#}");
            let mut json = Json::parse(text.as_bytes()).unwrap();
            let parse = |json: &Json| serde_json::from_str::<Value>(&json.text()).unwrap();

            let path = path(&format!("${steps}"));
            let found = json.get(&path).map(|json| parse(json));
            assert_eq!(found.as_ref(), tree.pointer(&pointer), "{path} of {text}");
            if let Some(field) = tree.pointer_mut(&pointer) {
                *field = json!("new");
                set(&mut json, path.as_str(), "new");
            }
            assert_eq!(parse(&json).to_string(), tree.to_string());
        }
    }
}
