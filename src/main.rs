fn main() -> std::process::ExitCode {
    cbm_auc::cli::main()
}
