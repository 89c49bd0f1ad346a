//! Small model-written cases that other implementations get wrong, with FileCheck 22's answers.

use std::collections::BTreeMap;

use litrun_filecheck::FileCheck;

#[derive(Debug, serde::Deserialize)]
struct Case {
    check: String,
    input: String,
    flags: Vec<String>,
    exit: u8,
    #[serde(default)]
    captures: BTreeMap<String, String>,
}

#[test]
fn each_case_gives_its_status_and_captures() {
    for line in include_str!("hard_cases.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let flags: Vec<&str> = case.flags.iter().map(String::as_str).collect();
        let (outcome, stderr) = crate::run(&case.check, &case.input, &flags);
        assert_eq!(
            (outcome.exit_code, outcome.refused),
            (case.exit, false),
            "{line}\n{stderr}"
        );
        for (name, value) in &case.captures {
            let captures = FileCheck::new(&case.check).check(&case.input).unwrap();
            assert_eq!(captures.get(name), Some(value.as_str()), "{line}");
        }
    }
}
