//! Denials that concern the label of one file.

use difc_label::Label;
use difc_monitor::{LabelState, Object};
use difc_policy::Mount;

use super::denial;
use crate::record::Record;

pub(crate) fn across_labels(
    subject: &LabelState,
    from: &Object<Mount>,
    to: &Object<Mount>,
) -> Record {
    let (a, b) = (from.label(), to.label());
    let summary = format!(
        "may not link or rename from {} to {}",
        from.grant().location,
        to.grant().location
    );
    let record = denial(subject, summary);
    if a == b {
        return record
            .because(
                1,
                "a file never changes its label, and only one of them reads the file's own",
            )
            .fix("give both mounts the same `file_labels` and `integrity_from`".to_owned());
    }
    let key = if a.secrecy() == b.secrecy() {
        "integrity"
    } else {
        "secrecy"
    };
    record
        .because(1, "a file never changes its label, and theirs differ by")
        .fix(format!("give both mounts the same `{key}`"))
        .tags(a.tags_in_the_way(&b).union(&b.tags_in_the_way(&a)))
}

pub(crate) fn lost_label(subject: &LabelState, mount: &Object<Mount>) -> Record {
    denial(subject, format!("may not use a file in {}", mount.grant().location))
        .because(15, "its stored label is lost, damaged, or from a newer difc-host")
        .fix("restore the file with its extended attributes; if it never had a label, give it a mode other than 0700".to_owned())
}

pub(crate) fn below_mount(subject: &LabelState, mount: &Object<Mount>, label: &Label) -> Record {
    denial(
        subject,
        format!(
            "may not give that label to a file in {}",
            mount.grant().location
        ),
    )
    .because(
        1,
        "a file's label is at or above its mount's, and these stand in the way:",
    )
    .tags(mount.label().tags_in_the_way(label))
}
