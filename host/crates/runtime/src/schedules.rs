//! Runs each `[[schedule]]` when it is due, on one of the hosts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_error::Error;
use difc_label::{Label, Member, Tag};
use difc_policy::{Bindings, Mount, Schedule, Segment};
use futures_util::StreamExt;
use http::header::HOST;
use http::{HeaderValue, Method, Request};
use http_body_util::BodyExt;
use jiff::Timestamp;

use crate::activation::{CommandRun, Job, Role};
use crate::deployment::{Deployment, SharedState};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// For one schedule.
const RUNS_AT_ONCE: usize = 4;

pub(crate) async fn keep_running(shared: Arc<SharedState>) -> Option<()> {
    let mut looked = Timestamp::now();
    loop {
        (shared
            .closing
            .run_until_cancelled(tokio::time::sleep(LOOK_EVERY)))
        .await?;
        let (deployment, now) = (shared.newest()?, Timestamp::now());
        for schedule in &deployment.policy.schedules {
            let Some(due) = schedule.next_after(looked).filter(|due| *due <= now) else {
                continue;
            };
            // Whether the last round has ended may be a secret, so this one starts regardless.
            let (deployment, own) = (deployment.clone(), schedule.clone());
            shared.services.tasks.spawn(async move {
                if let Err(cause) = deployment.run_round(&own, due).await {
                    deployment.warn_of(&own, &cause.to_string());
                }
            });
        }
        looked = now;
    }
}

impl Deployment {
    fn warn_of(&self, schedule: &Schedule, why: &str) {
        let domain = self.monitor.activate_for_init(&schedule.domain);
        domain.warn(&format!("missed a time of its [[schedule]]: {why}"), "");
    }

    async fn run_round(
        self: &Arc<Self>,
        schedule: &Arc<Schedule>,
        due: Timestamp,
    ) -> Result<(), Error> {
        if let Some(store) = self.store()
            && !store.claim_run(&schedule.identity, due.as_second()).await?
        {
            return Ok(());
        }
        let (since, next) = (self.monitor.erasures.heard(), schedule.next_after(due));
        let members = match schedule.family {
            None => vec![None],
            Some(_) => {
                let (deployment, schedule) = (self.clone(), schedule.clone());
                let found = tokio::task::spawn_blocking(move || deployment.members_for(&schedule));
                Vec::from_iter(found.await.map_err(Error::failed)??.into_iter().map(Some))
            }
        };
        let (mut members, mut is_first) = (members.into_iter(), true);
        // Rounds would pile up if one went on starting members after the next had begun.
        let in_time = std::iter::from_fn(|| {
            let may_start =
                std::mem::take(&mut is_first) || next.is_none_or(|next| Timestamp::now() < next);
            may_start.then(|| members.next())?
        });
        futures_util::stream::iter(in_time)
            .take_until(self.shared.closing.cancelled())
            .for_each_concurrent(RUNS_AT_ONCE, |member| async {
                // A round can outlast a reload, which may have taken a grant or the schedule away.
                if let Some(newest) = self.shared.newest()
                    && let Some(own) = (newest.policy.schedules.iter())
                        .find(|own| own.identity == schedule.identity)
                {
                    newest.run_once(own, member, since).await;
                }
            })
            .await;
        match members.next() {
            Some(_) => Err(Error::failed(
                "some members had not begun when the round ended",
            )),
            None => Ok(()),
        }
    }

    /// A failure is in the audit log, and nobody else is told.
    async fn run_once(
        self: &Arc<Self>,
        schedule: &Schedule,
        member: Option<Tag>,
        since: i64,
    ) -> Option<()> {
        let ready = self.wait_for(&schedule.domain).await.ok()?;
        let mut bindings = Bindings::default();
        if let (Some(Member::One(name)), Some(placeholder)) = (
            member.as_ref().map(Tag::which_member),
            self.policy.filled_by(schedule),
        ) {
            bindings.bind(placeholder.clone(), name.clone());
        }
        self.policy.bind_defaults(&mut bindings);
        // Without rights it has no consent, and so can send less.
        let _ = self.attach_rights(&mut bindings).await;
        let subject = (self
            .monitor
            .activate_scheduled(&ready.policy, bindings, member))
        .ok()?;
        // A member that was erased after it was listed must not be brought back.
        if self.monitor.erasures.forbid(subject.label(), since) {
            return None;
        }
        let mut job = Job::new(self.clone(), ready, subject.clone());
        let Some(path) = &schedule.path else {
            job.role = Role::Command;
            let (job, mut ended) = (
                job.until(Instant::now() + schedule.domain.limits.timeout),
                subject,
            );
            let status = (job.run_then(CommandRun { arguments: None }, |last| ended = last))
                .await
                .ok()?;
            return (status != 0)
                .then(|| drop(ended.failed("ended with an error", &format!("status {status}"))));
        };
        let mut request = Request::new(None);
        (*request.method_mut(), *request.uri_mut()) = (Method::POST, path.clone().into());
        (request.headers_mut()).insert(HOST, HeaderValue::from_static("localhost"));
        let (_, response) = self.respond(job, Box::new(request)).await.ok()?;
        let mut body = response.into_body();
        while body.frame().await?.is_ok() {}
        None
    }

    /// Blocks. Data with any further tag does not count, since a run would then tell of it.
    fn members_for(&self, schedule: &Schedule) -> Result<BTreeSet<Tag>, Error> {
        let (mut labels, policy) = (Vec::new(), &self.policy);
        let reached = policy.reach(&schedule.domain);
        if let Some(store) = self.store() {
            for bucket in reached.iter().flat_map(|domain| &domain.buckets) {
                labels.extend(store.labels_in(&bucket.name)?);
            }
        }
        for granted in reached.iter().flat_map(|domain| &domain.databases) {
            let database = self
                .shared
                .services
                .databases
                .read()
                .get(&granted.name)
                .cloned();
            let found = database.map(|database| database.labels()).transpose();
            labels.extend(found.map_err(Error::failed)?.into_iter().flatten());
        }
        for mount in reached.iter().flat_map(|domain| &domain.mounts) {
            labels.extend(self.labels_of_folders(mount).into_iter().flatten());
        }
        let member = |label: &Label| {
            let tag = label
                .secrecy()
                .iter()
                .next()
                .filter(|_| label.secrecy().len() == 1)?;
            (!tag.is_family() && tag.family() == schedule.family).then(|| tag.clone())
        };
        Ok(labels.iter().filter_map(member).collect())
    }

    /// The label of each folder of `mount` that holds anything, if its path has one placeholder.
    fn labels_of_folders(&self, mount: &Mount) -> Option<Vec<Label>> {
        let (Segment::Filled(placeholder), rest) = mount.host.below.split_first()? else {
            return None;
        };
        let fixed = rest.iter().map(|segment| match segment {
            Segment::Name(name) => Some(name),
            Segment::Filled(_) => None,
        });
        let rest: std::path::PathBuf = fixed.collect::<Option<_>>()?;
        let label = |folder: std::fs::DirEntry| {
            folder.path().join(&rest).read_dir().ok()?.next()?.ok()?;
            let value = difc_policy::directory_value(folder.file_name().to_str()?)?;
            let mut bindings = Bindings::default();
            bindings.bind(placeholder.clone(), value.into());
            mount.secrecy.as_label(&bindings).map(Label::secret)
        };
        Some(
            mount
                .host
                .root
                .read_dir()
                .ok()?
                .flatten()
                .filter_map(label)
                .collect(),
        )
    }
}
