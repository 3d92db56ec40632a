//! Contexts, sequences of passes, hooks and the test helper.

use std::io::{Read, pipe};
use std::sync::{Arc, Mutex};

use tenfold_ir::testing::Checked;
use tenfold_ir::{
    Instrument, Module, Pass, PassConfig, PassContext, PassError, PrintAfterInstrument, Sequential,
    Stage, TimingInstrument, WellFormedInstrument,
};

const GOOD: &str = "x: f32[2]; y = neg x; return y";
const ILL_TYPED: &str = "x: f32[2]; y: i64[2] = neg x; return y";

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn add(&self, event: impl Into<String>) {
        self.0.lock().unwrap().push(event.into());
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(" ")
    }

    fn pass(&self, name: &'static str, level: u8) -> TestPass {
        TestPass {
            name,
            level,
            log: self.clone(),
            ..TestPass::default()
        }
    }

    fn instrument(&self, name: &'static str, objects_to: &'static str) -> Arc<dyn Instrument> {
        Arc::new(Recorder {
            name,
            objects_to,
            log: self.clone(),
        })
    }
}

/// Logs its name, and sets the module to `gives` if that is there.
#[derive(Default)]
struct TestPass {
    name: &'static str,
    level: u8,
    required: Vec<Arc<dyn Pass>>,
    gives: Option<&'static str>,
    log: Log,
}

impl Pass for TestPass {
    fn name(&self) -> &str {
        self.name
    }

    fn level(&self) -> u8 {
        self.level
    }

    fn required(&self) -> Vec<Arc<dyn Pass>> {
        self.required.clone()
    }

    fn run(&self, module: &mut Module, _: &PassContext) -> Result<bool, PassError> {
        self.log.add(self.name);
        let Some(text) = self.gives else {
            return Ok(false);
        };
        let old = std::mem::replace(
            module,
            text.parse()
                .map_err(|error| PassError::failed(self.name, error))?,
        );
        Ok(old.to_string() != module.to_string())
    }
}

/// Logs its hooks, and fails or refuses at the one named by `objects_to`.
struct Recorder {
    name: &'static str,
    objects_to: &'static str,
    log: Log,
}

impl Recorder {
    fn hook(&self, event: &str) -> Result<(), PassError> {
        self.log.add(format!("{}.{event}", self.name));
        if event == self.objects_to {
            Err(PassError::failed(self.name, event))
        } else {
            Ok(())
        }
    }
}

impl Instrument for Recorder {
    fn enter(&self) -> Result<(), PassError> {
        self.hook(&format!("enter@{}", PassContext::current().opt_level()))
    }

    fn exit(&self) -> Result<(), PassError> {
        self.hook(&format!("exit@{}", PassContext::current().opt_level()))
    }

    fn should_run(&self, _: &Module, pass: &dyn Pass) -> bool {
        self.hook(&format!("ask({})", pass.name())).is_ok()
    }

    fn before_pass(&self, _: &Module, pass: &dyn Pass) -> Result<(), PassError> {
        self.hook(&format!("before({})", pass.name()))
    }

    fn after_pass(&self, _: &Module, pass: &dyn Pass, _: bool) -> Result<(), PassError> {
        self.hook(&format!("after({})", pass.name()))
    }
}

#[derive(Debug, PartialEq)]
struct Budget(usize);

impl PassConfig for Budget {}

fn sequence(passes: impl IntoIterator<Item = TestPass>) -> Sequential {
    Sequential::new(
        passes
            .into_iter()
            .map(|pass| Arc::new(pass) as Arc<dyn Pass>),
    )
}

fn run(mut context: PassContext, pass: &dyn Pass) -> Result<bool, PassError> {
    context.scope(|| PassContext::current().run(pass, &mut GOOD.parse().unwrap()))?
}

#[test]
fn scopes_nest_per_thread_and_inherit_nothing() {
    let level = || PassContext::current().opt_level();
    assert_eq!(level(), 2);
    let outer = || {
        assert_eq!(PassContext::current().config(), Some(&Budget(7)));
        let inner = PassContext::new()
            .with_opt_level(1)
            .scope(PassContext::current)
            .unwrap();
        assert_eq!(
            (
                inner.opt_level(),
                inner.config::<Budget>(),
                inner.disabled().count()
            ),
            (1, None, 0)
        );
        assert_eq!(std::thread::spawn(level).join().unwrap(), 2);
        assert!(
            std::panic::catch_unwind(|| PassContext::new().with_opt_level(0).scope(|| panic!()))
                .is_err()
        );
        level()
    };
    assert_eq!(
        PassContext::new()
            .with_opt_level(3)
            .with_disabled("a")
            .with_config(Budget(7))
            .scope(outer),
        Ok(3)
    );
    assert_eq!(level(), 2);
}

#[test]
fn disabling_beats_requiring_which_beats_the_level() {
    let log = Log::default();
    let passes = sequence(
        [("a", 1), ("b", 2), ("c", 3), ("d", 3), ("e", 0)]
            .map(|(name, level)| log.pass(name, level)),
    );
    run(
        PassContext::new()
            .with_required("d")
            .with_required("e")
            .with_disabled("e"),
        &passes,
    )
    .unwrap();
    assert_eq!(log.take(), "a b d");
}

#[test]
fn a_direct_call_does_not_ask_whether_the_pass_is_enabled() {
    let log = Log::default();
    let pass = TestPass {
        required: vec![Arc::new(log.pass("needed", 0))],
        ..log.pass("a", 3)
    };
    run(PassContext::new().with_disabled("a"), &pass).unwrap();
    assert_eq!(log.take(), "a");
}

#[test]
fn a_sequence_runs_what_a_pass_requires_even_if_that_is_disabled() {
    let log = Log::default();
    let needy = |name, level| TestPass {
        required: vec![Arc::new(log.pass("needed", 3))],
        ..log.pass(name, level)
    };
    run(
        PassContext::new().with_disabled("needed"),
        &sequence([needy("a", 0), needy("b", 3)]),
    )
    .unwrap();
    assert_eq!(log.take(), "needed a");
}

#[test]
fn rounds_end_when_nothing_changes_or_at_their_bound() {
    let log = Log::default();
    let giving = |name, text| TestPass {
        gives: Some(text),
        ..log.pass(name, 0)
    };
    assert_eq!(
        run(
            PassContext::new(),
            &sequence([giving("a", "return"), log.pass("b", 0)]).until_stable(9)
        ),
        Ok(true)
    );
    assert_eq!(log.take(), "a b a");
    assert_eq!(
        run(
            PassContext::new(),
            &sequence([giving("a", "return"), giving("b", GOOD)]).until_stable(2)
        ),
        Ok(true)
    );
    assert_eq!(log.take(), "a b a b");
}

#[test]
fn hooks_go_in_list_order_outside_the_scope_and_fire_for_a_sequence_too() {
    let log = Log::default();
    let context = PassContext::new()
        .with_instrument(log.instrument("1", ""))
        .with_instrument(log.instrument("2", ""));
    run(context.with_opt_level(3), &sequence([log.pass("a", 0)])).unwrap();
    assert_eq!(
        log.take(),
        "1.enter@2 2.enter@2 1.ask(sequential) 2.ask(sequential) 1.before(sequential) 2.before(sequential) 1.ask(a) \
         2.ask(a) 1.before(a) 2.before(a) a 1.after(a) 2.after(a) 1.after(sequential) 2.after(sequential) 1.exit@2 2.exit@2"
    );
}

#[test]
fn one_refusal_skips_a_pass_unless_it_is_required() {
    let log = Log::default();
    let context = PassContext::new()
        .with_instrument(log.instrument("1", "ask(a)"))
        .with_instrument(log.instrument("2", ""));
    context
        .run(&log.pass("a", 0), &mut Module::default())
        .unwrap();
    assert_eq!(log.take(), "1.ask(a) 2.ask(a)");
    context
        .with_required("a")
        .run(&log.pass("a", 0), &mut Module::default())
        .unwrap();
    assert_eq!(
        log.take(),
        "1.before(a) 2.before(a) a 1.after(a) 2.after(a)"
    );
}

#[test]
fn a_failure_to_enter_or_exit_empties_the_instruments() {
    let cases = [
        ("enter@2", "1.enter@2 2.enter@2 3.enter@2 2.exit@2 1.exit@2"),
        (
            "exit@2",
            "1.enter@2 2.enter@2 3.enter@2 4.enter@2 work 1.exit@2 2.exit@2 3.exit@2",
        ),
    ];
    for (hook, expected) in cases {
        let log = Log::default();
        let instruments = [("1", ""), ("2", ""), ("3", hook), ("4", "")]
            .map(|(name, hook)| log.instrument(name, hook));
        let mut context = instruments
            .into_iter()
            .fold(PassContext::new(), PassContext::with_instrument);
        assert_eq!(
            context.scope(|| log.add("work")),
            Err(PassError::failed("3", hook))
        );
        assert_eq!(log.take(), expected);
        assert!(context.instruments().is_empty());
    }
}

#[test]
fn a_failing_pass_stops_the_sequence_and_the_scope_still_exits() {
    let log = Log::default();
    let passes = sequence([
        TestPass {
            gives: Some("$"),
            ..log.pass("a", 0)
        },
        log.pass("b", 0),
    ]);
    let error = run(
        PassContext::new().with_instrument(log.instrument("1", "")),
        &passes,
    )
    .unwrap_err();
    assert!(error.to_string().starts_with("a failed: line 1"), "{error}");
    assert!(log.take().ends_with("1.before(a) a 1.exit@2"));
}

#[test]
fn the_helper_appends_one_instrument_and_keeps_the_rest() {
    let other = Log::default().instrument("1", "");
    let outer = PassContext::new()
        .with_opt_level(3)
        .with_required("a")
        .with_disabled("b")
        .with_config(Budget(7));
    let seen = outer
        .with_instrument(other.clone())
        .scope(|| Checked::new().run(|| Ok(PassContext::current())));
    let seen = seen.unwrap().unwrap();
    assert_eq!((seen.opt_level(), seen.config()), (3, Some(&Budget(7))));
    assert_eq!(
        (seen.required().collect(), seen.disabled().collect()),
        (vec!["a"], vec!["b"])
    );
    assert_eq!(seen.instruments().len(), 2);
    assert!(Arc::ptr_eq(&seen.instruments()[0], &other));
}

fn failing_stage(result: Result<bool, PassError>) -> Option<Stage> {
    result.err().map(|error| match error {
        PassError::IllFormed { stage, .. } => stage,
        other => panic!("{other}"),
    })
}

#[test]
fn each_opt_out_does_what_its_name_says_alone_or_together() {
    let stages = |helper: Checked| {
        [
            (ILL_TYPED, GOOD),
            (GOOD, ILL_TYPED),
            (ILL_TYPED, ILL_TYPED),
            (GOOD, GOOD),
        ]
        .map(|(input, output)| {
            let pass = TestPass {
                name: "swap",
                gives: Some(output),
                ..TestPass::default()
            };
            failing_stage(
                helper.run(|| PassContext::current().run(&pass, &mut input.parse().unwrap())),
            )
        })
    };
    let before = Some(Stage::Before);
    let after = Some(Stage::After);
    assert_eq!(stages(Checked::new()), [before, after, before, None]);
    assert_eq!(
        stages(Checked::new().skip_before()),
        [None, after, after, None]
    );
    assert_eq!(
        stages(Checked::new().skip_after()),
        [before, None, before, None]
    );
    assert_eq!(stages(Checked::new().skip_before().skip_after()), [None; 4]);
}

#[test]
fn the_instrument_can_leave_out_types_and_unchanged_modules() {
    let stage = |instrument: WellFormedInstrument, input: &str, gives| {
        let context = PassContext::new().with_instrument(Arc::new(instrument));
        failing_stage(context.run(
            &TestPass {
                gives,
                ..TestPass::default()
            },
            &mut input.parse().unwrap(),
        ))
    };
    let structural = WellFormedInstrument::new().skip_types();
    assert_eq!(stage(structural, ILL_TYPED, None), None);
    assert_eq!(
        stage(structural, GOOD, Some("y: f32[] = neg y")),
        Some(Stage::After)
    );
    let trusting = WellFormedInstrument::new().skip_before().skip_unchanged();
    assert_eq!(stage(trusting, ILL_TYPED, None), None);
    assert_eq!(stage(trusting, GOOD, Some(ILL_TYPED)), Some(Stage::After));
}

#[test]
fn a_fault_names_the_pass_and_carries_the_module() {
    let breaker = TestPass {
        name: "breaker",
        gives: Some("y: f32[] = neg y"),
        ..TestPass::default()
    };
    let error = run(
        PassContext::new().with_instrument(Arc::new(WellFormedInstrument::new())),
        &breaker,
    )
    .unwrap_err();
    insta::assert_snapshot!(error, @r#"
    the module is ill formed after pass breaker:
      in "main", the neg node that gives "y" breaks rule defined-before-use: it reads "y", which is not defined before that point
    "#);
    assert!(
        matches!(error, PassError::IllFormed { module, .. } if module.contains("y: f32[] = neg y"))
    );
}

#[test]
fn observers_count_runs_and_print_the_chosen_passes() {
    let log = Log::default();
    let timing = Arc::new(TimingInstrument::default());
    let (mut printed, writer) = pipe().unwrap();
    let printer = Arc::new(PrintAfterInstrument::new(["a"], writer));
    let passes = sequence([
        TestPass {
            gives: Some("return"),
            ..log.pass("a", 0)
        },
        log.pass("b", 0),
    ])
    .until_stable(9);
    run(
        PassContext::new()
            .with_instrument(timing.clone())
            .with_instrument(printer),
        &passes,
    )
    .unwrap();
    let counts: Vec<_> = timing
        .times()
        .into_iter()
        .map(|time| (time.pass, time.runs, time.changes))
        .collect();
    assert_eq!(counts, [("a".into(), 2, 1), ("b".into(), 1, 0)]);
    let mut text = String::new();
    printed.read_to_string(&mut text).unwrap();
    assert_eq!(
        text,
        "// after a\ntenfold 1\nentry main {\n  return\n}\n// after a: no change\n"
    );
}
