//! Compiles a jq program, with the clock and the log taken from the router.

use databus_plugin::{Level, log, now};
use jaq_core::{
    Compiler, RunPtr,
    data::JustLut,
    load::{self, Arena, Error, File, Loader},
    native::{self, Fun, bome},
};
use jaq_json::{Rc, Val, ValR};

pub type Data = JustLut<Val>;
pub type Filter = jaq_core::Filter<Data>;

/// jaq's own `del` moves an object's last field into the gap, and fails below a missing field.
const DELETION: &str = r#"
    def delpaths($paths): reduce ($paths | unique | reverse[]) as $path (.;
        if $path == [] then null
        elif getpath($path[:-1]) == null then .
        else getpath($path[:-1]) |=
            if isobject then without_field($path[-1]) else .[$path[-1]]? |= empty end
        end);
    def del(f): delpaths([path(f)]);
"#;

pub fn compile(code: &str, variables: &[&str]) -> Result<Filter, String> {
    let deletion = load::parse(DELETION, |parser| parser.defs()).expect("it is valid jq");
    let standard = jaq_core::defs()
        .chain(jaq_std::defs())
        .chain(jaq_json::defs());
    let arena = Arena::default();
    let modules = Loader::new(standard.chain(deletion)).load(&arena, File { code, path: () });
    let modules = modules.map_err(|errors| {
        explain(
            errors
                .iter()
                .filter_map(|(_, error)| syntax_error(code, error)),
        )
    })?;
    let compiler = Compiler::default().with_funs(functions());
    let compiler = compiler.with_global_vars(variables.iter().copied());
    compiler.compile(modules).map_err(|errors| {
        let undefined = errors.iter().flat_map(|(_, undefined)| undefined);
        explain(undefined.map(|(name, kind)| format!("undefined {} `{name}`", kind.as_str())))
    })
}

fn explain(problems: impl Iterator<Item = String>) -> String {
    format!("program: {}", problems.collect::<Vec<_>>().join("; "))
}

fn syntax_error(code: &str, error: &Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        Error::Io(_) => return Some("modules cannot be imported".to_owned()),
        Error::Lex(errors) => errors.first().map(|(e, found)| (e.as_str(), *found))?,
        Error::Parse(errors) => errors.first().map(|(e, found)| (e.as_str(), *found))?,
    };
    Some(match found {
        "" => format!("expected {expected} at the end"),
        _ => {
            let rest = &code[load::span(code, found).start..];
            format!("expected {expected} at `{rest:.40}`")
        }
    })
}

fn functions() -> impl Iterator<Item = Fun<Data>> {
    let from_router: [(&str, RunPtr<Data>); 4] = [
        ("now", |_| bome(Ok(Val::from(now() as f64 / 1000.0)))),
        ("env", |_| bome(Ok(Val::obj(Default::default())))),
        ("debug_empty", |(_, value)| {
            log(Level::Debug, value.to_string());
            Box::new(std::iter::empty())
        }),
        ("stderr_empty", |(_, value)| {
            log(Level::Error, value.to_string());
            Box::new(std::iter::empty())
        }),
    ];
    let replaced = from_router.map(|(name, _)| name);
    let standard = jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs());
    let from_router = from_router.map(|(name, run)| native::run::<Data>((name, native::v(0), run)));
    let standard = standard.filter(move |(name, ..)| !replaced.contains(name));
    let removal: RunPtr<Data> = |call| native::unary(call, without_field);
    let removal = native::run::<Data>(("without_field", native::v(1), removal));
    standard.chain(from_router).chain([removal])
}

fn without_field(mut object: Val, name: Val) -> ValR {
    if let Val::Obj(fields) = &mut object {
        Rc::make_mut(fields).shift_remove(&name);
    }
    Ok(object)
}
