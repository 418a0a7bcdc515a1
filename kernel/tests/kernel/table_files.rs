//! Tables and config files as people save them.

use std::fs;

use proptest::prelude::*;
use tickwright::{CvarConfig, Error, Lifecycle, Row, Table};

use crate::handling::*;
use crate::support::*;

fn rows(bytes: impl AsRef<[u8]>) -> Vec<Row> {
    Table::parse("t", bytes.as_ref())
        .unwrap()
        .rows()
        .cloned()
        .collect()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    Table::parse("t", bytes.as_ref()).unwrap_err().to_string()
}

#[test]
fn every_way_to_write_a_table_gives_the_same_rows() {
    let expected = [
        Row::new("a.b", "count")
            .lifecycle(Lifecycle::Singleton)
            .condition("c")
            .condition("d")
            .args("10")
            .description("é, \"x\"\ny"),
        Row::new("c", "fail").enabled(false),
    ];
    let clean = "tag,handler,lifecycle,enabled,conditions,args,description\na.b,count,singleton,,c d,10,\"é, \"\"x\"\"\ny\"\nc,fail,,false\n";
    let marked = format!("\u{feff}{clean}");
    let utf16 =
        |to_bytes: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(to_bytes));
    let texts = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        format!("sep=,\nA \"title\", with; much\n\"unclosed\n,,\n\n{clean},,,\n\n# A note\n{}", clean.lines().next().unwrap()),
        "Notes|DESCRIPTION|Event Tag|Handler_Class|Lifecycle|Enabled?|Conditions|Args|\nmine| \"é, \"\"x\"\"\ny\" |A.B |\u{a0}Count|SINGLETON|Yes|C, D|10|\n||c|fail||FALSCH".to_owned(),
        ";tag;handler;lifecycle;enabled;conditions;args;description\n0;a.b;count;singleton;1;\"c;d\";10;\"é, \"\"x\"\"\ny\"\n1;c;fail;;0;;;".to_owned(),
        "# A note\n[[row]]\ntag='a.b'\nHandler='count'\nlifecycle='Singleton'\nconditions=['c','d']\nargs=10\ndescription='''é, \"x\"\ny'''\n[[row]]\ntag='c'\nhandler='fail'\nenabled=false".to_owned(),
        r#"{"rows": [{"tag":"a.b","handler":"count","lifecycle":"singleton","conditions":"c d","args":10,"description":"\u00e9, \"x\"\ny"}, {"tag":"c","handler":"fail","enabled":false,"args":null}]}"#.to_owned(),
    ];
    let windows = Vec::from_iter(clean.chars().map(|c| c as u8));
    for bytes in texts.map(String::into_bytes).into_iter().chain([
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        windows,
    ]) {
        assert_eq!(rows(&bytes), expected, "{}", bytes.escape_ascii());
    }
    assert_eq!(
        Table::parse("t", b"tag,handler,owner\na,b,c")
            .unwrap()
            .warnings()[0]
            .to_string(),
        "t, line 1, column 3: the column \"owner\" is not read"
    );
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_its_place() {
    for (text, expected) in [
        (&b""[..], "t: it is empty"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"\x89PNG\0\0", "it is not text"),
        (b"a,b\nc,d", "it has no header"),
        (
            b"tag,handlr\na,b",
            "line 1, column 2: there is no column \"handlr\"; did you mean \"handler\"?",
        ),
        (
            b"tag,handler,lifecyle\na,b,cached",
            "line 1, column 3: there is no column",
        ),
        (b"tag,handler,disabled\na,b,true", "use \"enabled\""),
        (
            b"tag,handler,Event Tag\na,b,c",
            "column 3: there are two columns \"tag\"",
        ),
        (
            b"tag,handler,args\n\na,b,one, two",
            "line 3, column 4: \"two\" is beyond the last column",
        ),
        (
            b"tag,handler,args\na,b,\"open\nc,d,e",
            "line 2, column 3: its quote is never closed",
        ),
        (
            b"tag,handler,args\na,b,\"open\nc,d,\"e\"",
            "line 2, column 3: text follows its closing quote",
        ),
        (
            b"tag,args,handler,enabled\na,\"x\ny\",b,maybe",
            "line 3, column 4: enabled: \"maybe\" is not true or false",
        ),
        (
            b"\xef\xbb\xbftag,handler,args\na,b,\xc3\xa9\nc,d,\xe9",
            "line 3 is not valid UTF-8",
        ),
        (b"t\0a\0g\0", "save it as UTF-8"),
        (b"tag,handler,bDisabled\na,b,True", "use \"enabled\""),
        (b"[[row]]\ntag = a", "line 2, column 7: it is not TOML"),
        (
            b"[[row]]\n tag = ['a']",
            "line 2, column 2: tag: it must be text",
        ),
        (b"[[rwo]]\ntag = 'a'", "\"rwo\" is no row"),
        (
            b"[{\"tag\": \"a\",\n \"Tag\": \"b\"}]",
            "line 2, column 9: tag: the row has it twice",
        ),
        (b"[{\"tag\": \"a\"},\n]", "line 2, column 1: it is not JSON"),
        (b"{\"tag\": \"a\"}", "an array of rows"),
    ] {
        assert!(refusal(text).contains(expected), "{}", refusal(text));
    }
    assert!(refusal(vec![b' '; (4 << 20) + 1]).contains("larger than 4194304 bytes"));
}

#[test]
fn problems_of_spelling_and_of_meaning_come_together_and_are_bounded() {
    let (mut kernel, folder) = (with_rows([]), tempfile::tempdir().unwrap());
    let path = folder.path().join("t.csv");
    let mut problems = |text: &str| {
        fs::write(&path, text).unwrap();
        match kernel.check_table(&path) {
            Err(Error::BadContent { problems, .. }) => problems,
            other => panic!("{other:?}"),
        }
    };
    let found = problems("tag,handler,lifecycle\na,cout,\nb,count,forever\nA,count\n,count\nc");
    let places = Vec::from_iter(
        found
            .iter()
            .filter_map(|problem| problem.line.zip(problem.column)),
    );
    assert_eq!(places, [(2, 2), (3, 3), (4, 1), (5, 1), (6, 1)]);
    assert_eq!(
        problems(&format!("tag,handler\n{}", "a,b\n".repeat(500)))
            .last()
            .unwrap()
            .cause,
        "and 899 more"
    );
    assert_eq!(
        problems(&format!("tag,handler\n{}", "a,b\n".repeat(70_000)))[0].cause,
        "it has over 65536 rows"
    );
}

#[test]
fn a_config_sets_all_or_nothing_and_names_unknown_keys() {
    let (mut kernel, folder) = (with_rows([]), tempfile::tempdir().unwrap());
    let [speed, luck] = ["speed", "luck"].map(|name| {
        kernel
            .add_cvar(CvarConfig::new(name, 1).range(0..=9))
            .unwrap()
    });
    let write = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    write("a.csv", "tag,handler,lifecycle,args\nx,count,singleton,a");
    write("b.csv", "tag,handler,args\nx,count,b");
    let all = "speed = 5\nluck = 2\n[Handlers]\ntables = ['a.csv', 'b.csv']\ncache_size = 7\nmax_depth = 3\nblackbox_size = 9\n\
               log_executions = true\nlog_cache_misses = 'yes'\nreport_at_shutdown = 'r.md'\nbudgets = { Audio = 2 }";
    assert_eq!(kernel.load_config(write("c.toml", all)).unwrap().len(), 1);
    let settings = kernel.handlers().settings().clone();
    assert_eq!(
        (
            settings.cache_size,
            settings.max_depth,
            settings.blackbox_size,
            settings.budgets["audio"]
        ),
        (7, 3, 9, 2)
    );
    assert!(
        settings.log_executions
            && settings.log_cache_misses
            && settings.report_at_shutdown == Some(folder.path().join("r.md"))
    );
    assert_eq!((speed.get(), run(&mut kernel, "x")), (5, "b1".into()));

    let bad = "speed = 10\nlukc = 1\n[handlers]\ncache_sise = 1\nmax_depth = 0\ntables = ['none.csv']\nblackbox_size = 1";
    let message = kernel
        .load_config(write("c.toml", bad))
        .unwrap_err()
        .to_string();
    for part in [
        "line 1, column 1: speed cannot be 10",
        "\"luck\"?",
        "\"handlers.cache_size\"?",
        "line 5",
        "none.csv: ",
    ] {
        assert!(message.contains(part), "{part} in {message}");
    }
    assert_eq!(*kernel.handlers().settings(), settings);

    kernel.set_cvar(&luck, 8).unwrap();
    kernel
        .load_config(write(
            "c.toml",
            "luck = 2\nhandlers.tables = ['b.csv', 'a.csv']",
        ))
        .unwrap();
    assert_eq!(
        (
            speed.get(),
            luck.get(),
            kernel.handlers().settings().cache_size,
            run(&mut kernel, "x")
        ),
        (1, 8, 128, "a1".into())
    );
    kernel.load_config(write("c.toml", "")).unwrap();
    assert_eq!(kernel.handlers().tables(), ["rows"]);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_gives_rows_or_problems_within_it(
        start in prop_oneof![Just("tag,handler,args\n"), Just("[[row]]\n"), Just("[{"), Just("")],
        rest in "(tag|handler|[a\"',;=:#é\\[\\]{}\n\r\t ]){0,30}",
    ) {
        let text = format!("{start}{rest}");
        if let Err(Error::BadContent { problems, .. }) = Table::parse("t", text.as_bytes()) {
            let lines = text.matches(['\n', '\r']).count() as u32 + 1;
            prop_assert!(problems.iter().all(|problem| problem.line.is_none_or(|line| (1..=lines).contains(&line))));
        }
    }
}

#[test]
fn no_row_is_taken_for_a_title_or_a_comment_and_none_of_those_for_a_header() {
    assert!(
        refusal("a.b,count\ntag,handler\nz.z,count")
            .contains("line 1, column 1: this row is above the header")
    );
    for text in [
        "description,tag,handler\n\"#1 drop\",a,b\n# A note, with commas\n,#off,b",
        "\tdescription\ttag\thandler\n\t#1 drop\ta\tb",
        "# tag,handler,args\ntag,handler\na,b",
        "Tag, handler, and args for level 1\n\ntag;handler\na;b",
        "tag,handler,description\n#c,d,\"two\nlines\"\n# an \"odd, \"quote\na,b,",
    ] {
        let read = Vec::from_iter(rows(text).into_iter().map(|row| row.tag + &row.handler));
        assert_eq!(read, ["ab"], "{text}");
    }
}

#[test]
fn a_table_in_a_national_encoding_reads_as_written_and_says_how_it_was_read() {
    for (encoding, description) in [
        (encoding_rs::WINDOWS_1251, "Звучит после победы"),
        (encoding_rs::WINDOWS_1250, "Dźwięk zwycięstwa, głośny"),
        (encoding_rs::WINDOWS_1252, "„Gruß“ für das Café"),
        (encoding_rs::WINDOWS_1253, "Ο ήχος της νίκης"),
        (encoding_rs::SHIFT_JIS, "勝利したときに鳴らす音です"),
        (encoding_rs::EUC_KR, "승리했을 때 나는 소리"),
    ] {
        let text = format!("tag;handler;description\r\na;b;{description}\r\n");
        let table = Table::parse("t", &encoding.encode(&text).0).unwrap();
        assert_eq!(table.rows().next().unwrap().description, description);
        assert!(table.warnings()[0].cause.contains(encoding.name()));
        assert_eq!(Table::parse("t", text.as_bytes()).unwrap().warnings(), []);
    }
    // The detector does not know Mac Roman, so the author is shown what became of the word.
    let table = Table::parse("t", b"tag,handler,description\na,b,The caf\x8e theme").unwrap();
    let description = &table.rows().next().unwrap().description;
    let word = description.split(' ').nth(1).unwrap();
    let advice = format!("line 2 has {word:?}; if it should not, save it as UTF-8");
    assert!(table.warnings()[0].cause.ends_with(&advice));
}

#[test]
fn a_config_in_a_national_encoding_reads_as_written() {
    let (mut kernel, file) = (with_rows([]), tempfile::NamedTempFile::new().unwrap());
    let motd = kernel
        .add_cvar(CvarConfig::new("motd", String::new()))
        .unwrap();
    let text = "motd = 'Добро пожаловать'";
    fs::write(&file, encoding_rs::WINDOWS_1251.encode(text).0).unwrap();
    let warnings = kernel.load_config(&file).unwrap();
    assert!(warnings[0].cause.contains("windows-1251"));
    assert_eq!(&*motd.get(), "Добро пожаловать");
}

#[test]
fn a_broken_formula_in_any_language_is_refused_and_a_comment_is_not() {
    let errors = "#REF! #BEZUG! #NV #¡REF! #¿NOMBRE? #CALC! #N/D #YOK #ССЫЛКА! #Н/Д #ΔΙΑΙΡ./0! \
        #HIÁNYZIK #スピル! #GETTING_DATA";
    for error in errors.split(' ') {
        for (table, place) in [
            ("tag;handler\n@;count", "column 1: tag"),
            ("tag;handler\n@;@", "column 1: tag"),
            ("tag;handler;args\n@;;unfinished", "column 1: tag"),
            ("handler;tag\n@;a.b", "column 1: handler"),
            ("handler;tag\ncount;@", "column 2: tag"),
            ("enabled;tag;handler\n@;a.b;count", "column 1: enabled"),
            ("category;tag;handler\n@;a.b;count", "column 1: category"),
            ("tag;handler;args\na.b;count;@", "column 3: args"),
        ] {
            let expected = format!("line 2, {place}: {error:?} is what a broken formula leaves");
            let message = refusal(table.replace('@', error));
            assert!(message.contains(&expected), "{message}");
        }
    }
    assert!(refusal("tag,handler,args\na,b,Err:502").contains("broken formula"));
    let comments = "tag,handler,args\n#AUDIO,,\n#TODO!\n#NOTE, see the wiki\n# NV,count\n#A.B,count\n\
        #off,count,#REF!\n#####,#####\n#备注,处理器\na,b,#FF8800";
    assert_eq!(rows(comments), [Row::new("a", "b").args("#FF8800")]);
}

#[test]
fn true_and_false_are_read_in_a_spreadsheets_language() {
    for (yes, no) in [
        ("ИСТИНА", "ЛОЖЬ"),
        ("PRAWDA", "FAŁSZ"),
        ("DOĞRU", "YANLIŞ"),
        ("ΑΛΗΘΕΣ", "ΨΕΥΔΕΣ"),
    ] {
        let read = rows(format!("tag;handler;enabled\na;b;{yes}\nc;d;{no}"));
        assert!(read[0].enabled && !read[1].enabled);
    }
}

#[test]
fn unreals_own_export_gives_the_rows_that_a_person_would_type() {
    let expected = [
        Row::new("a.b", "count")
            .lifecycle(Lifecycle::Singleton)
            .category("audio")
            .condition("c.d")
            .condition("e")
            .args("(1)")
            .payload("hit")
            .description("It's \"loud\""),
        Row::new("e", "fail").enabled(false),
    ];
    let csv = r#"---,EventTag,HandlerClass,Lifecycle,CategoryTag,bEnabled,ConditionTags,Args,ExpectedPayloadType,Description
First,"(TagName=""A.B"")","/Script/CoreUObject.Class'/Script/Game.Count'","ELifecycle::Singleton","(TagName=""Audio"")","True","(GameplayTags=((TagName=""C.D""),(TagName=""E"")),ParentTags=((TagName=""C"")))","(1)","ScriptStruct'""/Script/Game.Hit""'","NSLOCTEXT(""[1F]"", ""2E"", ""It\'s \""loud\"""")"
Second,"(TagName=""E"")","/Game/Handlers/Fail.Fail_C","Cached","(TagName="""")","False","(GameplayTags=)","","None",""
"#;
    let json = r#"[
        {"Name": "First", "EventTag": {"TagName": "A.B"}, "HandlerClass": "Class'/Script/Game.Count'",
         "Lifecycle": "Singleton", "CategoryTag": {"TagName": "Audio"}, "bEnabled": true, "Args": "(1)",
         "ConditionTags": {"GameplayTags": [{"TagName": "C.D"}, {"TagName": "E"}], "ParentTags": [{"TagName": "C"}]},
         "ExpectedPayloadType": "/Script/Game.Hit", "Description": "INVTEXT(\"It\\'s \\\"loud\\\"\")"},
        {"Name": "Second", "EventTag": "(TagName=\"E\")", "HandlerClass": "Fail", "bEnabled": false,
         "CategoryTag": {"TagName": "None"}, "ConditionTags": {"GameplayTags": []}, "ExpectedPayloadType": "None"}
    ]"#;
    assert_eq!(rows(csv), expected);
    assert_eq!(rows(json), expected);
    assert_eq!(Table::parse("t", csv.as_bytes()).unwrap().warnings(), []);

    let query = Table::parse(
        "t",
        b"tag,handler,conditions\na,count,\"(Any=b,TagName=c)\"",
    );
    let error = with_rows([]).add_table(&query.unwrap()).unwrap_err();
    assert!(error.to_string().contains("any=b"), "{error}");
}
