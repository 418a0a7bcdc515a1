//! Holds the source to the layers that architecture.md shows.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A crate's folders from the bottom up. Each may import itself and those before it.
///
/// A module belongs to the longest entry that its path starts with. The empty one stands for
/// the rest of the crate, and its root may be imported by nobody.
struct Layers {
    source: &'static str,
    order: &'static [&'static str],
    /// The importer and the imported.
    exceptions: &'static [(&'static str, &'static str)],
}

const KERNEL: Layers = Layers {
    source: "kernel/src",
    order: &[
        "base",
        "erased",
        "lockfree",
        "event",
        "tick",
        "services::events",
        "services::threads",
        "services::content",
        "services::pacing",
        "services::observe",
        "services::persist",
        "services",
        "",
    ],
    // A record points to its event's declaration, which knows how to read records.
    exceptions: &[("erased", "event")],
};

const NET: Layers = Layers {
    source: "net/src",
    order: &[
        "protocol::chains",
        "protocol::names",
        "protocol::direction",
        "protocol::error",
        "protocol::bits",
        "protocol::transport",
        "protocol::link",
        "protocol::packet",
        "protocol::rpc",
        "protocol::ghosts",
        "protocol::dialect",
        "protocol::schema",
        "protocol",
        "transports",
        "prediction",
        "endpoint",
        "switchboard",
        "broker",
        "",
    ],
    exceptions: &[],
};

const SIM: Layers = Layers {
    source: "sim/src",
    order: &[
        "world", "workers", "game", "network", "client", "host", "commands", "",
    ],
    exceptions: &[],
};

struct Module {
    file: PathBuf,
    path: Vec<String>,
    /// Without its tests, which may use the whole crate.
    tokens: Vec<TokenTree>,
}

fn is_word(token: Option<&TokenTree>, word: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(ident)) if ident == word)
}

fn is_mark(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == mark)
}

/// Drops each item that is compiled only for tests.
fn without_tests(source: &str) -> Vec<TokenTree> {
    let mut tokens = source.parse::<TokenStream>().unwrap().into_iter();
    let mut kept = Vec::new();
    while let Some(token) = tokens.next() {
        let text = token.to_string().replace(' ', "");
        if text == "[cfg(test)]" || text.starts_with("[cfg(all(test,") {
            tokens.find(|token| match token {
                TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
                token => is_mark(Some(token), ';'),
            });
        } else {
            kept.push(token);
        }
    }
    kept
}

/// The module in `file` and all that it declares.
fn modules_from(file: PathBuf, path: Vec<String>) -> Vec<Module> {
    let tokens = without_tests(&fs::read_to_string(&file).unwrap());
    let folder = match file.file_stem().unwrap().to_str() {
        Some("lib" | "main" | "mod") => file.parent().unwrap().to_owned(),
        _ => file.with_extension(""),
    };
    let mut modules = Vec::new();
    for item in tokens.windows(3) {
        if is_word(item.first(), "mod") && is_mark(item.last(), ';') {
            let name = item[1].to_string();
            let files = [
                folder.join(format!("{name}.rs")),
                folder.join(&name).join("mod.rs"),
            ];
            let file = files.into_iter().find(|file| file.exists()).unwrap();
            modules.extend(modules_from(file, [&path[..], &[name]].concat()));
        }
    }
    modules.push(Module { file, path, tokens });
    modules
}

/// Adds the paths that `tokens` begin with: one, or those of a `use` tree.
fn add_paths(mut path: Vec<String>, tokens: &[TokenTree], found: &mut Vec<Vec<String>>) {
    match tokens.first() {
        Some(TokenTree::Ident(name)) if name == "super" => _ = path.pop(),
        Some(TokenTree::Ident(name)) if name == "crate" => path.clear(),
        Some(TokenTree::Ident(name)) if name == "self" => {}
        Some(TokenTree::Ident(name)) => path.push(name.to_string()),
        Some(TokenTree::Group(group)) => {
            let inner = Vec::from_iter(group.stream());
            let branches = inner.split(|token| is_mark(Some(token), ','));
            for branch in branches.filter(|branch| !branch.is_empty()) {
                add_paths(path.clone(), branch, found);
            }
            return;
        }
        _ => {}
    }
    match is_mark(tokens.get(1), ':') && is_mark(tokens.get(2), ':') {
        true => add_paths(path, &tokens[3..], found),
        false => found.push(path),
    }
}

/// Calls `each` with the tokens at every depth.
fn walk(tokens: &[TokenTree], each: &mut impl FnMut(&[TokenTree])) {
    each(tokens);
    for token in tokens {
        if let TokenTree::Group(group) = token {
            walk(&Vec::from_iter(group.stream()), each);
        }
    }
}

/// Adds every path into the crate, whether in a `use`, an expression or a macro.
fn add_imports(module: &[String], tokens: &[TokenTree], found: &mut Vec<Vec<String>>) {
    for (at, token) in tokens.iter().enumerate() {
        let before = |places: usize| tokens.get(at.checked_sub(places)?);
        if let TokenTree::Group(group) = token {
            let mut inner = module.to_vec();
            if is_word(before(2), "mod") {
                inner.push(tokens[at - 1].to_string());
            }
            add_imports(&inner, &Vec::from_iter(group.stream()), found);
        }
        let is_start = is_word(Some(token), "crate") || is_word(Some(token), "super");
        let is_inside = is_mark(before(1), ':') && is_mark(before(2), ':');
        // `$crate` is for a macro that expands in a user's code.
        if is_start && !is_inside && !is_mark(before(1), '$') && is_mark(tokens.get(at + 1), ':') {
            add_paths(module.to_vec(), &tokens[at..], found);
        }
    }
}

impl Module {
    fn imports(&self) -> Vec<Vec<String>> {
        let mut found = Vec::new();
        add_imports(&self.path, &self.tokens, &mut found);
        found
    }

    /// Every name in its code.
    fn words(&self) -> BTreeSet<String> {
        let mut words = BTreeSet::new();
        walk(&self.tokens, &mut |tokens| {
            let names = tokens
                .iter()
                .filter(|token| matches!(token, TokenTree::Ident(_)));
            words.extend(names.map(TokenTree::to_string));
        });
        words
    }

    fn is_in(&self, folder: &str) -> bool {
        self.path.first().is_some_and(|first| first == folder)
    }
}

impl Layers {
    fn modules(&self) -> Vec<Module> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("..")
            .join(self.source);
        let roots = ["lib.rs", "main.rs"].map(|root| source.join(root));
        modules_from(
            roots.into_iter().find(|root| root.exists()).unwrap(),
            Vec::new(),
        )
    }

    fn level_of(&self, path: &[String]) -> usize {
        let path = path.join("::") + "::";
        let holds = |layer: &str| layer.is_empty() || path.starts_with(&format!("{layer}::"));
        let levels = (0..self.order.len()).filter(|&level| holds(self.order[level]));
        levels.max_by_key(|&level| self.order[level].len()).unwrap()
    }

    fn breaches(&self, modules: &[Module]) -> Vec<String> {
        let top_modules =
            BTreeSet::from_iter(modules.iter().filter_map(|module| module.path.first()));
        let mut breaches = Vec::new();
        for module in modules.iter().filter(|module| !module.path.is_empty()) {
            for import in module.imports() {
                let (own, other) = (self.level_of(&module.path), self.level_of(&import));
                let is_real = import.first().is_some_and(|top| top_modules.contains(top));
                let is_excepted = self
                    .exceptions
                    .contains(&(self.order[own], self.order[other]));
                if !is_real || other > own && !is_excepted {
                    let (file, import) = (module.file.display(), import.join("::"));
                    breaches.push(format!("{file} imports {import}"));
                }
            }
        }
        breaches
    }
}

#[test]
fn each_folder_imports_only_from_those_below_it_and_by_real_path() {
    for layers in [KERNEL, NET, SIM] {
        let modules = layers.modules();
        let breaches = layers.breaches(&modules);
        assert!(breaches.is_empty(), "{}", breaches.join("\n"));
        let used = BTreeSet::from_iter(modules.iter().map(|module| layers.level_of(&module.path)));
        assert_eq!(
            used.len(),
            layers.order.len(),
            "a layer of {} is empty",
            layers.source
        );
    }
}

#[test]
fn an_import_from_above_is_found_however_it_is_written() {
    let breaches_of = |source: &str| {
        let mut modules = KERNEL.modules();
        modules.push(Module {
            file: "planted".into(),
            path: ["tick", "planted"].map(String::from).into(),
            tokens: without_tests(source),
        });
        KERNEL
            .breaches(&modules)
            .iter()
            .filter(|breach| breach.starts_with("planted"))
            .count()
    };
    for source in [
        "use crate::services::Services;",
        "use crate::{base::time::Tick, api::{self}};",
        "use super::super::kernel::Kernel;",
        "use crate::Tick;",
        "fn f(x: crate::services::persist::Save) {}",
        "macro_rules! m { () => { crate::step::f() } }",
    ] {
        assert_eq!(breaches_of(source), 1, "{source}");
    }
    assert_eq!(
        breaches_of("use super::core::Core; use crate::base::time::Tick;"),
        0
    );
}

/// The names of the methods in each `impl` of one of `types` that is no trait's.
fn methods_of(module: &Module, types: &[&str]) -> Vec<String> {
    let (mut methods, mut head) = (Vec::new(), Vec::new());
    for token in &module.tokens {
        match token {
            TokenTree::Group(body) if body.delimiter() == Delimiter::Brace => {
                let has = |word: &str| head.iter().any(|own| own == word);
                if has("impl") && !has("for") && types.iter().any(|name| has(name)) {
                    let body = Vec::from_iter(body.stream());
                    let functions = body.windows(2).filter(|pair| is_word(pair.first(), "fn"));
                    methods.extend(functions.map(|pair| pair[1].to_string()));
                }
                head.clear();
            }
            token if is_mark(Some(token), ';') => head.clear(),
            token => head.push(token.to_string()),
        }
    }
    methods
}

/// A method needs no import, so imports alone would not show this.
#[test]
fn the_tick_reaches_the_services_only_through_its_hooks() {
    let (tick, others): (Vec<_>, Vec<_>) = KERNEL
        .modules()
        .into_iter()
        .partition(|module| module.is_in("tick"));
    let services = others.iter().filter(|module| module.is_in("services"));
    let mut forbidden = BTreeSet::from_iter(
        services.flat_map(|module| methods_of(module, &["Core", "Dispatcher", "Context"])),
    );
    assert!(forbidden.contains("send_out"), "no methods were found");
    // The tick's own types may have methods of the same names.
    for module in &tick {
        walk(&module.tokens, &mut |tokens| {
            for pair in tokens.windows(2).filter(|pair| is_word(pair.first(), "fn")) {
                forbidden.remove(&pair[1].to_string());
            }
        });
    }
    for module in &tick {
        for word in module.words() {
            let is_the_field = word == "services" && module.path != ["tick", "core"];
            let is_a_feature = ["handler", "cvar", "console", "journal", "replay"]
                .iter()
                .any(|feature| word.to_lowercase().contains(feature));
            assert!(
                !(forbidden.contains(&word) || is_the_field || is_a_feature),
                "{} names {word}",
                module.file.display()
            );
        }
    }
}
