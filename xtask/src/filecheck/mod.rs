//! Compare our FileCheck with LLVM's: verdicts, damaged cases and speed.

mod corpus;
mod recording;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Run the corpus's CodeGen tests under lit, and save each FileCheck call
    Record(corpus::RecordArgs),
    /// Stand in for FileCheck while recording
    #[command(hide = true)]
    Save(recording::SaveArgs),
    /// Run the corpus's FileCheck folder under lit, with ours as FileCheck
    Suite(corpus::SuiteArgs),
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.task {
        Task::Record(args) => corpus::record(&args),
        Task::Save(args) => recording::save(&args),
        Task::Suite(args) => corpus::suite(&args),
    }
}
