//! One turn, from its request to the end of its reply.

use std::time::Instant;

use tokio::sync::MutexGuard;

use super::{
    Exchange, TenantRecords, committer::Committer, downstream::Downstream, questions::Questions,
    report::Report, rounds::Rounds, shared::VIA_PREFIX, stored,
};
use crate::{
    config::OnFailure,
    gateway::{Code, Problem, Route},
    recognise::{self, Company, Declared, Recognised, Start},
    session::{Billing, Evidence, Labels, Mark, SessionId},
    store::StoreError,
    turn::{Action, Conclusion, Event, Input, Turn},
    wire::{Document, Purpose, responses::stored::Additions},
};

/// An error means that nothing was sent upstream, and that the client has yet to be answered.
pub(super) async fn run(
    exchange: &Exchange,
    route: &Route,
    purpose: Purpose,
    document: &Document,
    client: &mut Downstream,
) -> Result<(), Problem> {
    // Read.
    let started = Instant::now();
    exchange.caller.store_failure.clone().map_or(Ok(()), Err)?;
    let request =
        exchange.read(document).map_err(|fault| Code::BadRequest.because(fault.to_string()))?;
    let labels = exchange.labels()?;
    let mut evidence = Evidence::new(&request, &exchange.caller.tenant.marker);
    evidence.sender = exchange.sender(&labels);

    if exchange.on_store_failure() == OnFailure::Refuse && purpose != Purpose::Count {
        exchange.proxy.store.check_writable().await?;
    }

    exchange.proxy.sync_file().await;

    // Recognise. This future lives as long as the stream and is as large as its largest step, so those are boxed.
    let beginning = begin(exchange, route, purpose, document, &evidence, labels, client);
    let reading_time = started.elapsed();
    let Begun { mut turn, mut committer, mut report, additions, keepers_bill } =
        Box::pin(beginning).await?;
    report.add_latency(reading_time);

    // Play the rounds, and commit.
    let mut rounds =
        Rounds::new(exchange, route, purpose, &request, additions, report.traceparent(), client);
    let (mut event, mut charge) = (Event::Ready, None);
    let mut front_of_queue = None;
    let conclusion = loop {
        let is_overtaken = matches!(event, Event::Overtaken(_));
        let action = turn.handle(event);
        if !(is_overtaken && matches!(action, Action::Save(_) | Action::Commit(_))) {
            front_of_queue = None;
        } else if front_of_queue.is_none() {
            front_of_queue = Box::pin(wait_to_write_again(exchange, committer.session())).await;
        }
        let heard = match action {
            Action::Send(round) => Ok(rounds.play(round).await),
            Action::Save(write) => {
                let saved = Box::pin(committer.save(&write)).await;
                exchange.proxy.sync_file().await;
                saved
            }
            Action::AwaitChecks { items, seen } => {
                Box::pin(rounds.await_checks(committer.session(), &items)).await;
                // The next write meets a store that has failed, and deals with that.
                Ok(Box::pin(committer.check_for_news(seen)).await.unwrap_or(Event::Ready))
            }
            Action::ShowPlan(checklist) => Ok(rounds.show_plan(&checklist)),
            Action::Commit(commit) => {
                let began = Instant::now();
                let charge = charge.get_or_insert_with(|| rounds.close(turn.added(), keepers_bill));
                let committed = Box::pin(committer.commit(&commit, charge)).await;
                report.add_latency(began.elapsed());
                committed
            }
            Action::End(conclusion) => break conclusion,
        };
        event = heard.unwrap_or_else(|problem| rounds.abort(problem));
    };

    // Finish.
    exchange.proxy.sync_file().await;
    let billing = charge.as_ref().map(|charge| charge.billing).unwrap_or_default();
    if let Some(charge) = charge.filter(|_| !committer.has_charged) {
        Box::pin(exchange.proxy.store.account(charge)).await;
    }
    exchange.release_slot();
    if conclusion == Conclusion::Complete && purpose == Purpose::Turn {
        exchange.proxy.traffic.note_turn();
        if turn.was_refused_tools() {
            exchange.proxy.toolless_models.add(model_mark(exchange, route));
        }
    }
    let ending = rounds.ending(conclusion);
    report.finish(&turn, billing, &ending);
    drop(turn);
    rounds.finish(ending).await;
    Ok(())
}

/// A turn that is ready for its first round.
struct Begun<'r> {
    turn: Turn<'r>,
    committer: Committer<'r>,
    report: Report<'r>,
    additions: Option<Additions>,
    keepers_bill: Billing,
}

async fn begin<'r>(
    exchange: &'r Exchange,
    route: &'r Route,
    purpose: Purpose,
    document: &'r Document,
    evidence: &'r Evidence<'r>,
    labels: Labels,
    client: &mut Downstream,
) -> Result<Begun<'r>, Problem> {
    let started = Instant::now();
    let mut recognised = recognise(exchange, purpose, evidence).await?;
    recognised.start.client.clone_from(&labels.client);
    recognised.destination.run = exchange.run.map(|(number, _)| number);
    let is_sub_agents = recognised.destination.session.parent.is_some();
    let (start, committer) = Committer::admit(exchange, purpose, recognised, labels).await?;
    client.session = committer.session();

    if purpose == Purpose::Turn {
        let is_agents = !start.is_side && !is_sub_agents && evidence.request.works_with_tools();
        if exchange.settings.config.is_of_run() && is_agents {
            exchange.proxy.traffic.note_agent(evidence.instructions());
        }
    }

    let mut report = Report::begin(exchange, route, purpose, &start, client.session);
    let additions = (purpose == Purpose::Compact).then(|| stored::additions(&start.branch));
    let mut input = input(exchange, route, purpose, document, evidence, start);
    if let Some((run, terms)) = exchange.run {
        let terms = if is_sub_agents { terms.without_checks() } else { terms };
        terms.apply_to(&mut input.options, run);
    }
    input.obstacle_to_plan().into_iter().for_each(|reason| exchange.note_no_plan(reason));
    let (turn, keepers_bill) = if input.is_for_keeper() {
        report.add_latency(started.elapsed());
        let questions = Questions { exchange, route, traceparent: report.traceparent() };
        Box::pin(questions.before_turn(input, client)).await
    } else {
        let turn = Turn::new(input);
        report.add_latency(started.elapsed());
        (turn, Billing::default())
    };
    Ok(Begun { turn, committer, report, additions, keepers_bill })
}

/// The front of the queue is held only while a write is made again, and never while the model or the client is awaited.
async fn wait_to_write_again(
    exchange: &Exchange,
    session: Option<SessionId>,
) -> Option<MutexGuard<'_, ()>> {
    exchange.proxy.write_queues.front(session?, exchange.settings.config.store.timeout).await
}

pub(super) async fn recognise<'r>(
    exchange: &Exchange,
    purpose: Purpose,
    evidence: &Evidence<'r>,
) -> Result<Recognised<'r>, Problem> {
    let settings = &exchange.settings;
    let mut naming = exchange.naming.clone()?;
    if let (Some(run), Some(naming)) = (&exchange.proxy.run, &mut naming) {
        naming.name =
            run.name_within(&exchange.proxy.store, &exchange.caller.tenant, &naming.name).await?;
    }
    let declared =
        Declared::read(evidence.request, purpose, &settings.profiles, &exchange.request.headers);
    let records = TenantRecords {
        store: &exchange.proxy.store,
        tenant: &exchange.caller.tenant,
        seed: (purpose == Purpose::Turn && settings.gate.allows_seeds()).then_some(&exchange.seed),
        known: exchange.caller.named.as_deref(),
    };
    let company = match settings.config.is_of_run() {
        true => Company::Run(exchange.proxy.traffic.instructions_of_agent()),
        false => Company::Session,
    };
    let recognised =
        recognise::recognise(&records, evidence, naming.as_ref(), declared, company).await;
    Ok(recognised.map_err(StoreError::from)?)
}

pub(super) fn input<'r>(
    exchange: &'r Exchange,
    route: &Route,
    purpose: Purpose,
    document: &'r Document,
    evidence: &'r Evidence<'r>,
    start: Start<'r>,
) -> Input<'r> {
    let request = evidence.request;
    let native_tools =
        exchange.settings.profiles.native_tools(request, start.inherited_tools(request));
    let mut options = exchange.settings.config.turn_options();
    options.own_message = route.own_message.unwrap_or(options.own_message);
    options.keeper = route.keeper.unwrap_or(options.keeper);
    let keeps_out = exchange.asks_us_out(request.root);
    let mut hops = exchange
        .request
        .headers
        .get_all(http::header::VIA)
        .iter()
        .filter_map(|via| via.to_str().ok());
    let is_from_plantail = hops.any(|via| via.contains(VIA_PREFIX));
    let takes_no_tools =
        request.tools.is_empty() && exchange.proxy.toolless_models.has(model_mark(exchange, route));
    Input {
        document,
        evidence,
        sealer: &exchange.caller.sealer,
        purpose,
        keeps_out,
        is_from_plantail,
        takes_no_tools,
        native_tools,
        options,
        start,
    }
}

fn model_mark(exchange: &Exchange, route: &Route) -> Mark {
    let (url, model) = (route.url.to_string(), exchange.model.as_deref().unwrap_or_default());
    exchange.caller.tenant.marker.mark("upstream model", [&url, exchange.target.api.name(), model])
}
