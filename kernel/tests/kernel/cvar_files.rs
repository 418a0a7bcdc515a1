//! Console variables in TOML.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tickwright::events::{ConfigLoaded, CvarChanged};
use tickwright::{CvarConfig, Error, Kernel};

use crate::support::*;

const CLEAN: &str = "motd = \"café\"\n[bot]\nhealth = 50\naim.spread = 2\n";
const LOADED: &str = r#"2.0 50 false "café""#;
const DEFAULTS: &str = r#"0.1 100 false "hi""#;

fn configured() -> Kernel<Words> {
    let mut kernel = kernel::<Words>();
    let health = CvarConfig::new("bot.health", 100_u16).range(1..=999);
    kernel
        .add_cvar(health.description("Hit points.\nOf a bot."))
        .unwrap();
    kernel
        .add_cvar(CvarConfig::new("bot.aim.spread", 0.1_f32))
        .unwrap();
    kernel.add_cvar(CvarConfig::new("cheats", false)).unwrap();
    kernel
        .add_cvar(CvarConfig::new("motd", String::from("hi")))
        .unwrap();
    kernel
}

fn values(kernel: &Kernel<Words>) -> String {
    Vec::from_iter(kernel.cvars().map(|info| info.value().to_string())).join(" ")
}

fn file(bytes: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("settings.toml");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

#[test]
fn a_file_however_it_was_saved_reads_like_the_clean_one() {
    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(order));
    let marked = format!("\u{feff}{CLEAN}");
    for bytes in [
        CLEAN.into(),
        marked.clone().into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        Vec::from_iter(CLEAN.chars().map(|c| c as u8)),
        "MOTD='café'\n\"bot.health\" = \"50\"\nBot = { Aim = { spread = 2.0 } } # far".into(),
    ] {
        let (mut kernel, (_folder, path)) = (configured(), file(bytes));
        assert!(kernel.load_cvars(path).unwrap().is_empty());
        assert_eq!(values(&kernel), LOADED);
    }
}

#[test]
fn loading_raises_the_changes_in_the_files_order_and_then_says_so() {
    let mut kernel = configured();
    kernel.on(|cx, change: &CvarChanged| cx.world.push(change.name.to_string()));
    kernel.on(|cx, loaded: &ConfigLoaded| cx.world.push(loaded.source.clone()));
    kernel.load_cvars_text("memory", CLEAN).unwrap();
    assert_eq!(said(&mut kernel), "motd bot.health bot.aim.spread memory");
}

#[test]
fn each_refused_setting_is_named_with_its_line_and_the_rest_are_taken() {
    let mut kernel = configured();
    let text = "cheats = true\nCheats = false\nmotd = [1]\n[bot]\nhealth = 0\nhelth = 5\n";
    let refused = kernel.load_cvars_text("memory", text).unwrap();
    assert_eq!(
        Vec::from_iter(refused.iter().map(ToString::to_string)),
        [
            "line 2: cheats cannot be false: line 1 has set it already",
            "line 3: motd cannot be [1]: it must be text",
            "line 5: bot.health cannot be 0: it must be from 1 to 999",
            r#"line 6: there is no console variable "bot.helth"; did you mean "bot.health"?"#,
        ]
    );
    assert_eq!(values(&kernel), DEFAULTS.replace("false", "true"));
}

#[test]
fn a_file_that_is_no_settings_file_changes_nothing_and_is_not_overwritten() {
    for (text, cause) in [
        ("cheats = true\n[bot\n".to_owned(), "line 2, column 5"),
        ("#".repeat((1 << 20) + 1), "larger than 1048576 bytes"),
        (
            (0..101).map(|n| format!("key{n} = 1\n")).collect(),
            "over 100",
        ),
        (format!("a = {}", "{a=".repeat(100_000)), "not TOML"),
        (format!("{}a = 1", "a.".repeat(100_000)), "not TOML"),
    ] {
        let (mut kernel, (_folder, path)) = (configured(), file(&text));
        let message = kernel.load_cvars(&path).unwrap_err().to_string();
        assert!(
            message.contains("settings.toml") && message.contains(cause),
            "{message}"
        );
        assert!(matches!(kernel.save_cvars(&path), Err(Error::File { .. })));
        assert!(values(&kernel) == DEFAULTS && fs::read_to_string(&path).unwrap() == text);
    }
}

#[test]
fn a_new_file_explains_each_variable_and_loads_to_the_same_values() {
    let (mut kernel, folder) = (configured(), tempfile::tempdir().unwrap());
    kernel.set_cvar_text("motd", "a \"b\"\n[c] \\").unwrap();
    kernel.set_cvar_text("bot.aim.spread", "1e-7").unwrap();
    let path = folder.path().join("new.toml");
    kernel.save_cvars(&path).unwrap();
    let explained = "[bot]\n# Hit points.\n# Of a bot. Default 100, from 1 to 999.\nhealth = 100\n";
    assert!(fs::read_to_string(&path).unwrap().contains(explained));
    let mut fresh = configured();
    assert!(fresh.load_cvars(&path).unwrap().is_empty());
    assert_eq!(
        (values(&fresh), fs::read_dir(&folder).unwrap().count()),
        (values(&kernel), 1)
    );
    assert!(
        kernel
            .save_cvars(folder.path().join("absent/new.toml"))
            .is_err()
    );
}

#[test]
fn saving_over_a_file_keeps_its_comments_and_what_belongs_to_others() {
    let old = "# Mine.\ncheats = false # for now\nmotd = 'hi'\nbot = { health = 0x64 }\n\n[some_mod]\nkey = 1\n";
    let (mut kernel, (_folder, path)) = (configured(), file(old));
    kernel.set_cvar_text("cheats", "on").unwrap();
    kernel.save_cvars(&path).unwrap();
    let new = fs::read_to_string(&path).unwrap();
    assert!(
        new.starts_with("# Mine.\ncheats = true # for now\nmotd = 'hi'\nbot = { health = 0x64"),
        "{new}"
    );
    assert!(
        new.contains("spread = 0.1") && new.ends_with("[some_mod]\nkey = 1\n"),
        "{new}"
    );
    assert_eq!(configured().load_cvars(&path).unwrap().len(), 1);
}
