use super::{READERS, commands};
use crate::support::{Home, Ran};

#[test]
fn a_closed_pipe_changes_neither_the_status_nor_stderr() {
    let answers = READERS.into_iter().flat_map(|it| [format!("{it} --demo"), format!("{it} --demo -o json")]);
    let helps = commands().into_iter().map(|command| format!("{command} --help"));
    for line in answers.chain(helps).chain(["completions bash", "man", "link --dir bin", "--version"].map(String::from))
    {
        let home = Home::new();
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let cut_off = Ran::from(home.command(&line).stdout(writer.try_clone().unwrap()).output().unwrap());
        let whole = home.run(&line);
        assert_eq!((cut_off.status, cut_off.stderr), (whole.status, whole.stderr), "{line}");
        let both_closed = home.command(&line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(both_closed.code(), Some(whole.status), "{line}");
    }
}

#[test]
fn no_color_wins_even_where_colour_is_forced() {
    for line in ["plan --demo", "plan --help", "plan -f missing.json", "plan --nonsense"] {
        let has_colour = |variables: &[&str]| {
            let output = Home::new().command(line).envs(variables.iter().map(|name| (name, "1"))).output().unwrap();
            [output.stdout, output.stderr].concat().contains(&0x1b)
        };
        let colours = [&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(has_colour);
        assert_eq!(colours, [false, true, false], "{line}");
    }
}
