/// Writes the reports, and returns the path of the Markdown one.
pub fn write(_: &crate::home::Home) -> anyhow::Result<std::path::PathBuf> {
    anyhow::bail!("not written yet")
}
