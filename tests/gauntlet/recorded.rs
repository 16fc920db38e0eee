use crate::support::Scratch;

#[test]
fn the_real_model_s_transcripts_score_to_the_figures_in_the_docs() {
    let transcripts = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/gauntlet/smollm2-360m.jsonl.gz");
    let scratch = Scratch::new();
    let scored = scratch.run(&["test", "--rescore", transcripts]).exits(0).stdout;
    let table = scored.split("\n\n").next().unwrap();
    assert!(table.starts_with("SmolLM2-360M-Instruct (an LLM)") && table.lines().count() == 13, "{scored}");
    assert!(include_str!("../../docs/testing.md").contains(table), "docs/testing.md should hold:\n{table}");

    let layers = &scratch.json(&["test", "--rescore", transcripts])["figures"]["layers"];
    assert!((0..5).all(|layer| layers[layer]["hash"].as_str().is_some_and(|hash| !hash.is_empty())));
}
