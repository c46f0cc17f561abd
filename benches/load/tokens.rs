//! What a plan adds to the model's bill, for each item that the scripted model finishes.

use anyhow::{Context, Result};

use crate::{
    conversation::{Conversation, Shape, TURNS_PER_WRITE},
    figures::{Measure, Readings},
    kind::Kind,
    peer::Peer,
    rig::{Proxy, Rig},
    scenario::MEDIUM,
    script::Delivery,
    workload::play,
};

/// Has one conversation through `proxy`, and the same one straight with the upstream.
pub async fn added(rig: &Rig, proxy: &Proxy) -> Result<Readings> {
    let (items, id) = (if rig.options.smoke { 1 } else { 10 }, rand::random());
    let requests = async |proxy: &Proxy| {
        let shape = Shape::new(proxy.kind, proxy.plans(), MEDIUM.bytes, MEDIUM.age as f64);
        let crowd = &mut [Conversation::with_id(&shape, id)];
        // The first write makes the plan, and each later one finishes an item.
        let turns = play(proxy, crowd, items * TURNS_PER_WRITE + 1, 1, Delivery::Whole);
        rig.upstream.record(turns).await
    };
    let ours = requests(proxy).await?;
    let direct = requests(&rig.start(Peer::Direct, Kind::Chat).await?).await?;

    let [our_sizes, direct_sizes] = [&ours, &direct]
        .map(|requests| requests.iter().map(|(_, body)| count(body)).collect::<Vec<_>>());
    let sent = our_sizes.iter().sum::<f64>() - direct_sizes.iter().sum::<f64>();
    // Each request extends the one before, so the last has every token that was ever new.
    let (our_last, direct_last) =
        our_sizes.last().zip(direct_sizes.last()).context("no request")?;
    let writes = direct.iter().filter_map(|(cue, _)| cue.write());
    let totals = [
        (Measure::ModelCalls, ours.len() as f64 - direct.len() as f64),
        (Measure::PromptTokens, sent),
        (Measure::NewPromptTokens, our_last - direct_last),
        (Measure::OutputTokens, writes.map(|write| count(&write.arguments)).sum()),
    ];
    Ok(totals.map(|(measure, total)| (measure, total / items as f64)).into())
}

fn count(text: &str) -> f64 {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len() as f64
}
