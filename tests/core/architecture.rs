use std::fs;
use std::path::Path;

/// The modules in the table of docs/architecture.md, from the top down.
fn documented(root: &Path) -> Vec<String> {
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Module")).skip(2);
    rows.map_while(|row| Some(row.split('`').nth(1)?.to_owned())).collect()
}

#[test]
fn each_module_uses_only_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let order = documented(root);
    let paths = regex::Regex::new(r"\bcrate::(?:\w+|\{[^;]*)").unwrap();
    for file in ignore::Walk::new(root.join("src")).map(|entry| entry.unwrap().into_path()) {
        let Some(module) = file.strip_prefix(root.join("src")).unwrap().iter().next() else { continue };
        let module = module.to_str().unwrap().trim_end_matches(".rs");
        if file.extension().is_none_or(|extension| extension != "rs") || ["lib", "main"].contains(&module) {
            continue;
        }
        let place = order
            .iter()
            .position(|name| name == module)
            .unwrap_or_else(|| panic!("{module} is not documented"));
        let source = fs::read_to_string(&file).unwrap();
        let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        for path in paths.find_iter(&code).map(|found| &found.as_str()["crate::".len()..]) {
            let mut used = path.split(['{', ',']).filter_map(|item| item.trim().split([':', '}']).next());
            let above = used.find(|name| order[..place].iter().any(|higher| higher == name));
            assert_eq!(above, None, "in {}", file.display());
        }
    }
}
