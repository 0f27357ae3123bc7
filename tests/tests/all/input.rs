//! Task lists, settings and identities as people save them.

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};

use crate::prelude::*;
use crate::workflows::{EXAMPLE_TABLES, assert_example_tables};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

fn gbk(text: &str) -> Vec<u8> {
    encoding_rs::GBK.encode(text).0.into_owned()
}

#[test]
fn the_example_as_xlsx_and_as_gbk_csv_gives_the_same_tables() {
    let source = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_path(repository().join("examples/wage-panel/tasks.csv"))
        .unwrap();
    let mut rows: Vec<Vec<String>> = source
        .into_records()
        .map(|row| row.unwrap().iter().map(str::to_owned).collect())
        .collect();
    rows[1..]
        .iter_mut()
        .for_each(|row| row[1] = format!("工会溢价 {}", row[0]));
    let (mut workbook, mut writer) = (
        Workbook::new(),
        csv::WriterBuilder::new()
            .terminator(csv::Terminator::CRLF)
            .from_writer(Vec::new()),
    );
    let sheet = workbook
        .add_worksheet()
        .merge_range(0, 0, 0, 5, "稳健性检验", &Format::new())
        .unwrap();
    for (down, row) in rows.iter().enumerate() {
        writer.write_record(row).unwrap();
        for (across, cell) in row.iter().enumerate() {
            let (down, across) = (down as u32 + 2, across as u16);
            if let Ok(number) = cell.parse::<f64>() {
                sheet.write(down, across, number)
            } else {
                sheet.write(down, across, cell)
            }
            .unwrap();
        }
    }
    let csv = gbk(str::from_utf8(&writer.into_inner().unwrap()).unwrap());
    let tables = [
        ("任务 清单.xlsx", workbook.save_to_buffer().unwrap(), ""),
        ("任务 清单.csv", csv, "--encoding gbk"),
    ]
    .map(|(name, bytes, flags)| {
        let project = Project::named("我的 论文");
        project.write(name, bytes);
        project.ok(&format!(
            "rm dawnboard.toml; orchestrator init --example && rm -r .tasks && orchestrator task \
             add '{name}' {flags} && orchestrator team start && orchestrator wait"
        ));
        assert_example_tables(&project, &EXAMPLE_TABLES);
        EXAMPLE_TABLES.map(|(_, path)| project.read(path))
    });
    assert!(tables[0] == tables[1] && tables[0][0].contains("工会溢价 A4"));
}

#[test]
fn every_way_of_saving_a_list_gives_the_same_tasks() {
    let (project, plain) = (
        Project::default(),
        "id,title,blocked_by,code\n007,甲,,1e5\nb,\"乙, 丙\",007,\n",
    );
    let variants: [(&str, Vec<u8>); 10] = [
        ("plain.csv", plain.into()),
        ("bom.csv", format!("\u{feff}{}", plain.replace('\n', "\r\n")).into()),
        ("mac.csv", plain.replace('\n', "\r").into()),
        ("gbk.csv", gbk(plain)),
        ("unicode.txt", utf16("ID\tTitle\tBlocked By\tcode\r\n007\t甲\t\t1e5\r\nb\t乙, 丙\t007\t\r\n")),
        ("semicolons.csv", "sep=;\nid;title;blocked_by;code\n007;甲;;1e5\nb;乙, 丙;007;\n".into()),
        ("titled.csv", format!("Table, draft 2,,\n,,,\n\n{plain},,,\n\n").into()),
        ("pandas.csv", ",id,title,blocked-by,code\n0,007,甲,[],1e5\n1,b,\"乙, 丙\",['007'],\n".into()),
        ("lines.jsonl", utf16("{\"id\":\"007\",\"title\":\"甲\",\"code\":1e5}\r\n\r\n{\"id\":\"b\",\"title\":\"乙, 丙\",\"blocked_by\":\"007\",\"code\":\"\"}")),
        ("array.json", r#"{"tasks":[{"id":"007","title":"甲","code":"1e5"},{"id":"b","title":"乙, 丙","blocked_by":["007"],"code":""}]}"#.into()),
    ];
    for (name, bytes) in variants {
        project.write(name, bytes);
        let flags = if name == "gbk.csv" {
            "--encoding gbk"
        } else {
            ""
        };
        for line in [
            format!("orchestrator task add {name} {flags} --dry-run --json"),
            format!("orchestrator task add - {flags} --dry-run --json < {name}"),
        ] {
            let tasks = project.ok(&line).json();
            let found = ["id", "title", "blocked_by", "code"].map(|field| column(&tasks, field));
            assert_eq!(
                json!(found),
                json!([["007", "b"], ["甲", "乙, 丙"], [[], ["007"]], ["1e5", ""]]),
                "{name}"
            );
        }
    }
    assert!(!project.has(".tasks"));
}

#[test]
fn anything_ambiguous_is_refused_with_the_file_row_and_cause() {
    let project = Project::default();
    let mut merged = Workbook::new();
    let sheet = merged
        .add_worksheet()
        .write_row(0, 0, ["title", "owner_pool"])
        .unwrap()
        .write_column(1, 0, ["a", "b"])
        .unwrap();
    sheet
        .merge_range(1, 1, 2, 1, "user", &Format::new())
        .unwrap();
    let cases: [(Vec<u8>, &str); 15] = [
        (
            "title,blockedby\nt,a\n".into(),
            "row 2: `blockedby` is not a field; did you mean `blocked_by`?",
        ),
        (
            "title,owner_pol\nt,user\n".into(),
            "did you mean `owner_pool`?",
        ),
        (
            "title,state\n\nt,Ohio\n".into(),
            "row 3: a new task's `state` is pending or blocked",
        ),
        ("id,title\na,one, two\n".into(), "row 2: cell 3"),
        (
            "id,title\na,\"open\nb,next\n".into(),
            "row 2: a cell opens a quote",
        ),
        ("id,title,Title\na,b,c\n".into(), "is there twice"),
        (
            "id,title\na,t\nA,u\n".into(),
            "row 3: the id A is also in row 2",
        ),
        (
            "id,title\na,t\nfrom my notes\n".into(),
            "row 3 has one cell",
        ),
        (
            "title,priority\nt,\"1,5\"\n".into(),
            "row 2: `priority` must be a whole number",
        ),
        (b"i\0d\0,\0r\0u\0n\0".into(), "--encoding"),
        (merged.save_to_buffer().unwrap(), "row 2: cells are merged"),
        (b"PK\x03\x04broken".into(), "cannot be read as a workbook"),
        (
            format!(
                "{{\"title\":\"t\",\"x\":{}1{}}}",
                "[".repeat(40),
                "]".repeat(40)
            )
            .into(),
            "nests deeper",
        ),
        ("[".repeat(100_000).into(), "not valid JSON"),
        (
            json!({"title": "x".repeat(2 << 20)}).to_string().into(),
            "task 1 (line 1): the task is larger",
        ),
    ];
    for (bytes, cause) in cases {
        project.write("list", bytes);
        project
            .sh("orchestrator task add list")
            .exits(2)
            .says("list: ")
            .says(cause);
    }
    project
        .sh("truncate -s 10G list; orchestrator task add list")
        .exits(2)
        .says("larger than 128 MiB");
    project.ok(
        "printf 'id,run,blockedby\\na,true,x\\n' | orchestrator task add - --keep-columns && \
         teammate w --identity x --drain",
    );
    assert_eq!(
        [&project.task("a")["state"], &project.task("a")["blockedby"]],
        ["done", "x"]
    );
}

/// Adds the list with a command that prints `x`, and returns what it said and each task's `x`.
fn try_list(name: &str, bytes: impl AsRef<[u8]>) -> (Output, Value) {
    let project = Project::default();
    project.write(name, bytes);
    let output = project.sh(&format!(
        "orchestrator task add {name} --set 'run=echo {{{{x}}}}' --dry-run --json"
    ));
    let values = if output.code == 0 {
        column(&output.json(), "x")
    } else {
        Value::Null
    };
    (output, values)
}

fn workbook(fill: impl FnOnce(&mut Worksheet)) -> Vec<u8> {
    let mut workbook = Workbook::new();
    fill(
        workbook
            .add_worksheet()
            .set_name("R&D")
            .unwrap()
            .write_row(0, 0, ["title", "x"])
            .unwrap(),
    );
    workbook.save_to_buffer().unwrap()
}

#[test]
fn text_that_is_not_utf8_is_refused_with_its_line_and_the_flag() {
    let (output, _) = try_list(
        "l.csv",
        encoding_rs::WINDOWS_1252
            .encode("id,x\r\na,Educação e população\r\n")
            .0,
    );
    output
        .exits(2)
        .says("l.csv: line 2 is not UTF-8")
        .says("--encoding gbk");
    assert_eq!(
        try_list("l.csv", "id,x\na,Educação\n").0.stderr,
        "would add 1 task\n"
    );
}

#[test]
fn notes_headings_and_hidden_rows_are_no_tasks() {
    let sheet = workbook(|sheet| {
        sheet
            .merge_range(1, 0, 1, 1, "Panel A: wages", &Format::new())
            .unwrap();
        sheet
            .write_row(2, 0, ["Baseline", "lwage"])
            .unwrap()
            .write_row(3, 0, ["Old", "hours"])
            .unwrap();
        sheet
            .set_row_hidden(3)
            .unwrap()
            .write(5, 0, "注：按个人聚类")
            .unwrap();
    });
    let (output, values) = try_list("l.xlsx", sheet);
    output
        .says("rows 2, 6: left out, as a note or a heading")
        .says("row 4: left out, as hidden");
    assert_eq!(values, json!(["lwage"]));
    let (output, values) = try_list(
        "l.csv",
        "title,x\nPanel A,\na,1\nRobustness,\nb,2\nSource: NLSY\n",
    );
    output
        .says("rows 2, 6: left out")
        .says("row 4: only one cell is filled");
    assert_eq!(values, json!(["1", "", "2"]));
}

#[test]
fn a_cell_is_read_as_it_is_shown_and_a_formula_only_if_it_was_calculated() {
    let shown = workbook(|sheet| {
        let format = |code: &str| Format::new().set_num_format(code);
        sheet
            .write_column(1, 0, ["a", "b", "c"])
            .unwrap()
            .write_with_format(1, 1, 1, &format("000000"))
            .unwrap();
        sheet
            .write_with_format(
                2,
                1,
                ExcelDateTime::from_hms(9, 30, 0).unwrap(),
                &format("hh:mm:ss"),
            )
            .unwrap();
        sheet
            .write(3, 1, Formula::new("=1980+3").set_result("1983"))
            .unwrap();
    });
    assert_eq!(
        try_list("l.xlsx", shown).1,
        json!(["000001", "09:30:00", "1983"])
    );
    let uncalculated = workbook(|sheet| {
        sheet
            .write(1, 0, "a")
            .unwrap()
            .write(1, 1, Formula::new("=1980+3"))
            .unwrap();
    });
    try_list("l.xlsx", uncalculated)
        .0
        .exits(2)
        .says("row 2: cell 2 holds a formula that was never calculated");
}

#[test]
fn a_filler_is_empty_in_a_field_and_a_value_in_the_users_own_column() {
    let (output, values) = try_list(
        "l.csv",
        "\"\",id,blocked_by,check,x\n1,a,NA,NA,NA\n2,NA,,true,1\n3,c,NA,nan,2\n",
    );
    assert_eq!(values, json!(["NA", "1", "2"]));
    let tasks = output
        .says("row 2: NA in a field's column counts as an empty cell")
        .json();
    assert_eq!(
        [column(&tasks, "check"), column(&tasks, "blocked_by")],
        [json!([null, "true", null]), json!([[], [], ["NA"]])]
    );
}

#[test]
fn a_doubtful_header_and_an_unused_column_are_pointed_out() {
    try_list("l.csv", "id,x\na,1\n合计,1\n")
        .0
        .exits(0)
        .says("row 3: it is taken as a task");
    try_list("l.csv", "id,x,依赖\na,1,\nb,2,a\n")
        .0
        .exits(2)
        .says("did you mean `blocked_by`?");
    let project = Project::default();
    project
        .ok("printf 'alpha\\nbeta\\n' | orchestrator task add - --run true")
        .says("\"alpha\" is taken as the header");
    project
        .sh("printf 'id,command\\na,make\\n' | orchestrator task add -")
        .exits(2)
        .says("Is `command` meant to be `run`?");
}

#[test]
fn a_data_file_is_refused_before_it_fills_the_memory() {
    let project = Project::default();
    for (name, text, cause) in [
        (
            "rows.csv",
            "firm,y\n".to_owned() + &"1,2\n".repeat(3_000_000),
            "more than 1000000 tasks",
        ),
        (
            "wide.csv",
            "id,run\n".to_owned() + &"a,".repeat(10_000_000),
            "more than 1000 columns",
        ),
        (
            "long.csv",
            "run\n".to_owned() + &"a".repeat(20_000_000),
            "row 2: the task is larger",
        ),
        (
            "code.csv",
            "table,column\nt.csv,600519\n".to_owned(),
            "would leave over 16384 columns of its table empty",
        ),
        (
            "rows.json",
            format!("[{}0]", "0,".repeat(3_000_000)),
            "more than 1000000 tasks",
        ),
        (
            "task.json",
            format!("{{\"x\":[{}0]}}", "0,".repeat(10_000_000)),
            "the task is larger",
        ),
    ] {
        project.write(name, text);
        project
            .sh(&format!(
                "ulimit -v 500000; orchestrator task add {name} --run true"
            ))
            .exits(2)
            .says(cause);
    }
}

#[test]
fn a_tilde_is_the_home_folder() {
    let project = Project::default();
    project.write("home/x.csv", "1\n");
    project.add(json!([{"id": "a", "run": "cp ~/x.csv ~/y.csv; echo '{\"n\": 1}'", "inputs": "~/x.csv", "outputs": "~/y.csv", "table": "~/t.csv"}]));
    project.ok("export HOME=$PWD/home; teammate w --identity x --drain && orchestrator verify");
    assert!(project.has("home/t.csv") && !project.has("~"));
}

#[test]
fn a_value_that_bash_could_run_is_refused_on_adding_and_in_a_file_dropped_by_hand() {
    let (project, task) = (
        Project::default(),
        json!({"id": "a", "run": "n={{x}}; echo $((n+1))", "x": "a[$(touch harm)]"}),
    );
    project.write("l.json", task.to_string());
    project
        .sh("orchestrator task add l.json")
        .exits(2)
        .says("`run` has {{x}} where bash could run its value");
    project.write(".tasks/pending-a.json", task.to_string());
    project
        .drain()
        .exits(1)
        .says("where bash could run its value");
    assert!(!project.has("harm"));
}

#[test]
fn adding_twice_adds_nothing_and_a_changed_row_is_reported_even_without_ids() {
    let project = Project::default();
    let add = |flags: &str| {
        project.sh(&format!(
            "orchestrator task add list.csv --set 'run=echo {{{{y}}}}' {flags}"
        ))
    };
    project.write("list.csv", "y\na\na\nb\n");
    let ids = add("").exits(0).stdout;
    assert_eq!(
        add("").exits(0).says("added 0 tasks; 3 already").stdout,
        ids
    );
    project.write("list.csv", "y\na\na\n$(touch harm) c\n");
    add("").exits(2).says("changed").says("(y)");
    assert_eq!(
        [add("--update").exits(0).stdout, add("").exits(0).stdout],
        [ids.clone(), ids]
    );
    project
        .ok("orchestrator task add --run 'echo same' && orchestrator task add --run 'echo same'");
    project.drain().exits(0);
    assert_eq!(
        column(
            &project.ok("orchestrator task list --json").json(),
            "summary"
        ),
        json!(["a", "a", "$(touch harm) c", "same", "same"])
    );
}

#[test]
fn other_defaults_make_other_tasks_and_resume_finds_their_own_run() {
    let project = Project::default();
    project.write("list.csv", "title,run\nfit,echo {{y}} >> ran\n");
    project.ok(
        "for y in 1 2; do orchestrator task add list.csv --set y=$y && orchestrator fanout \
         list.csv --set y=$y || exit; done",
    );
    project.ok("orchestrator fanout list.csv --set y=1 --resume");
    assert_eq!(
        (project.read("ran"), &project.status()["counts"]["pending"]),
        ("1\n2\n".into(), &json!(2))
    );
}

#[test]
fn settings_rules_and_identities_are_read_as_windows_saves_them() {
    for encode in [utf16, |text: &str| format!("\u{feff}{text}").into_bytes()] {
        let fake = Fake::scripted([say("ok")]);
        let project = Project::with_model(&fake, Api::Chat);
        project.write(
            "dawnboard.toml",
            encode("# 设置\r\n[model]\r\nmax_tokens = 77\r\n"),
        );
        project.write("CLAUDE.md", encode("不要改数据\r\n"));
        project.write(
            ".team/w/identity.md",
            encode("---\r\nskills: 回归，画图\r\n---\r\n稳健性专员\r\n"),
        );
        project.ok("orchestrator task add --title t --needs 画图 && teammate w --drain");
        assert!(
            fake.last().mentions("不要改数据")
                && fake.last().mentions("稳健性专员")
                && fake.last().body["max_tokens"] == 77
        );
        project.write("dawnboard.toml", encode("\r\n[budget]\r\ntoken = 5\r\n"));
        project
            .sh("teammate w --drain")
            .exits(2)
            .says("dawnboard.toml, line 3: unknown field `token`");
        project.write("dawnboard.toml", gbk("\r\n# 设置\r\n"));
        project
            .sh("teammate w --drain")
            .exits(2)
            .says("dawnboard.toml, line 2: this is not UTF-8");
    }
}
