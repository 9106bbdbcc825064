//! How well a score puts the rows where something is on above those where it is off.

use super::ratio;

#[derive(Clone, Default)]
pub struct Ranking {
    pub on: Vec<f32>,
    pub off: Vec<f32>,
}

/// The rows where it is on that share one score.
struct Level {
    score: f32,
    on: usize,
    /// The rows where it is off that have this score too.
    off_tied: usize,
    /// Those with a higher score, but a lower one than the level above.
    off_above: usize,
}

impl Ranking {
    pub fn add(&mut self, score: f32, is_on: bool) {
        if is_on { &mut self.on } else { &mut self.off }.push(score);
    }

    /// ROC-AUC, in which a tie counts half, and average precision.
    pub fn scores(&mut self) -> (Option<f64>, Option<f64>) {
        self.on.sort_unstable_by(|a, b| b.total_cmp(a));
        let level =
            |tied: &[f32]| Level { score: tied[0], on: tied.len(), off_tied: 0, off_above: 0 };
        let mut levels: Vec<_> = self.on.chunk_by(|a, b| a == b).map(level).collect();
        let lowest = self.on.last().copied().unwrap_or(f32::INFINITY);
        for &score in self.off.iter().filter(|&&score| score >= lowest) {
            let place = levels.partition_point(|level| level.score > score);
            let level = &mut levels[place];
            *if level.score == score { &mut level.off_tied } else { &mut level.off_above } += 1;
        }
        let (mut hits, mut false_alarms, mut half_wins, mut precisions) = (0, 0, 0, 0.0);
        for Level { on, off_tied, off_above, .. } in levels {
            hits += on;
            false_alarms += off_above + off_tied;
            half_wins += on * (2 * (self.off.len() - false_alarms) + off_tied);
            precisions += on as f64 * hits as f64 / (hits + false_alarms) as f64;
        }
        (ratio(half_wins as f64, 2 * hits * self.off.len()), ratio(precisions, hits))
    }
}
