/// Why the broker refuses or closes a connection, as the metrics tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dismissal {
    MaxConnections,
    MaxConnectionsPerIp,
    Authentication,
    BadRequest,
    Stalled,
    UnreadReplies,
    Idle,
}

impl Dismissal {
    pub(crate) const ALL: [Dismissal; 7] = [
        Dismissal::MaxConnections,
        Dismissal::MaxConnectionsPerIp,
        Dismissal::Authentication,
        Dismissal::BadRequest,
        Dismissal::Stalled,
        Dismissal::UnreadReplies,
        Dismissal::Idle,
    ];

    pub(crate) fn label(self) -> &'static str {
        match self {
            Dismissal::MaxConnections => "max_connections",
            Dismissal::MaxConnectionsPerIp => "max_connections_per_ip",
            Dismissal::Authentication => "authentication",
            Dismissal::BadRequest => "bad_request",
            Dismissal::Stalled => "stalled",
            Dismissal::UnreadReplies => "unread_replies",
            Dismissal::Idle => "idle",
        }
    }
}
