//! Compare our FileCheck with LLVM's: verdicts, damaged cases and speed.

mod compare;
mod corpus;
mod damage;
mod invent;
// `reference` compiles this as a library. It is a module only so that it is formatted and linted.
#[cfg(clippy)]
#[allow(dead_code)]
mod preload;
mod recording;
mod reference;
mod scale;
mod speed;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Run the corpus's FileCheck folder under lit, with ours as FileCheck
    Suite(corpus::SuiteArgs),
    /// Run the corpus's CodeGen tests under lit, and save each FileCheck call
    Record(corpus::RecordArgs),
    /// Stand in for FileCheck while recording
    #[command(hide = true)]
    Save(recording::SaveArgs),
    /// Compare the two programs on recorded calls with random damage
    Damage(damage::Args),
    /// Compare the two programs on small random check files
    Invent(invent::Args),
    /// Compare verdicts and CPU time on the recorded calls as they are
    Bench(speed::Args),
    /// Measure time and memory on a large input, and on a tenth of it
    Scale(scale::Args),
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.task {
        Task::Suite(args) => corpus::suite(&args),
        Task::Record(args) => corpus::record(&args),
        Task::Save(args) => recording::save(&args),
        Task::Damage(args) => damage::run(&args),
        Task::Invent(args) => invent::run(&args),
        Task::Bench(args) => speed::run(&args),
        Task::Scale(args) => scale::run(&args),
    }
}
