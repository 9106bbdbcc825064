use crate::common::{assert_mentions, demo_contents, multilabel_contents};
use crate::sandbox::{Sandbox, list, number};
use approx::assert_abs_diff_eq;
use cbm_auc::data::Contents;
use serde_json::Value;

const EXPLAIN: &str = "explain run --features data.bin";

fn total(terms: &Value) -> f64 {
    let each = list(&terms["contributions"]).iter().map(|term| {
        assert_abs_diff_eq!(
            number(&term["contribution"]),
            number(&term["value"]) * number(&term["relevance"]),
            epsilon = 1e-4
        );
        number(&term["contribution"])
    });
    each.sum::<f64>() + number(&terms["bias"])
}

/// Each row has 2×2 maps whose mean is its features, and a grey photograph, 60 wide and 40 high.
fn with_maps_and_photos() -> Sandbox {
    let mut contents = demo_contents(80);
    let place = |row: &[f32], weight: f32| {
        row.iter().enumerate().map(|(i, x)| x + weight * (i as f32).sin()).collect::<Vec<_>>()
    };
    let maps = contents
        .features
        .chunks(64)
        .flat_map(|row| [3.0, -1.0, -0.5, -1.5].map(|weight| place(row, weight)).concat());
    contents.maps = Some(((2, 2), maps.collect()));
    contents.ids = Some((0..80).map(|row| format!("{row}.png")).collect());
    contents.metadata.insert("preprocessing".into(), r#"{"resize": 100, "crop": 50}"#.into());
    let sandbox = Sandbox::with(&contents);
    std::fs::create_dir(sandbox.path("photos")).unwrap();
    // Red everywhere outside the crop.
    let colour =
        |x, y| if (20..40).contains(&x) && (10..30).contains(&y) { [128; 3] } else { [255, 0, 0] };
    let photo = image::RgbImage::from_fn(60, 40, |x, y| image::Rgb(colour(x, y)));
    (0..80).for_each(|row| photo.save(sandbox.path(&format!("photos/{row}.png"))).unwrap());
    sandbox
}

#[test]
fn contributions_sum_to_the_logit() {
    for (contents, flags, concepts) in [
        (demo_contents(200), "", 16),
        (demo_contents(200), "--model cbm", 10),
        (multilabel_contents(200), "--concept-loss bce --adapter 20", 16),
    ] {
        let sandbox = Sandbox::with(&contents).trained(flags);
        let explained = sandbox.json(&format!("{EXPLAIN} --row 3 --class 0 --versus 1"));
        assert_eq!(list(&explained["contributions"]).len(), concepts);
        assert!(explained["bias"] != 0.0);
        assert_abs_diff_eq!(total(&explained), number(&explained["logit"]), epsilon = 1e-4);
        let versus = &explained["versus"];
        assert_abs_diff_eq!(
            total(versus),
            number(&explained["logit"]) - number(&versus["logit"]),
            epsilon = 1e-4
        );
        assert_mentions(
            &sandbox.ok(&format!("{EXPLAIN} --id dragon-0003")),
            &["Row 3", "█", "Named concepts carry"],
        );
    }
}

#[test]
fn a_correction_moves_the_logit_by_its_relevance() {
    let sandbox = Sandbox::new().trained("--categorical=false");
    let own = sandbox.json(&format!("{EXPLAIN} --row 0 --class 'cinder DRAKE'"));
    let corrected =
        sandbox.json(&format!("{EXPLAIN} --row 0 --class 0 --set ' Scales::Red = 0,25'"));
    let term = &own["contributions"][2];
    let expected =
        number(&own["logit"]) + (0.25 - number(&term["value"])) * number(&term["relevance"]);
    assert_abs_diff_eq!(number(&corrected["logit"]), expected, epsilon = 1e-4);
    assert_abs_diff_eq!(
        number(&corrected["before"]["logit"]),
        number(&own["logit"]),
        epsilon = 1e-4
    );
    assert_eq!(corrected["contributions"][2]["was"], term["value"]);
}

#[test]
fn a_mistake_gets_the_nearest_name() {
    let sandbox = Sandbox::new().trained("--max-steps 1");
    for (flags, part) in [
        ("--row 0 --set scales::rde=1", "did you mean \"scales::red\""),
        ("--row 0 --set frost=1", "did you mean \"breath::frost\""),
        ("--row 0 --versus 'moon wivern'", "did you mean \"Moon wyvern\""),
        ("--row 0 --set scales::red=1 --set scales::red=0", "two values"),
        ("--row 0 --set scales::red=nan", "must be a number"),
        ("--row 600", "rows 0 to 599"),
        ("--id dragon-599", "dragon-0599"),
    ] {
        sandbox.refuses(&format!("{EXPLAIN} {flags}"), 2, &[part]);
    }
    sandbox.refuses(
        &format!("{EXPLAIN} --row 0 --saliency out --images ."),
        1,
        &["`maps`", "--maps"],
    );
}

#[test]
fn a_maps_mean_is_the_concepts_pre_activation() {
    for flags in ["", "--adapter 24"] {
        // Where every unit wins, an unsupervised concept is its pre-activation.
        let sandbox = with_maps_and_photos().trained(&format!(
            "--winners 6 --nonnegative=false --clamp=false --categorical=false --concept-loss mse {flags}"
        ));
        for term in list(&sandbox.json(&format!("{EXPLAIN} --row 5"))["contributions"]) {
            let map: Vec<_> = list(&term["saliency"]).iter().flat_map(list).map(number).collect();
            let mean = map.iter().sum::<f64>() / 4.0;
            let activated = if term["named"] == true && mean < 0.0 { 0.01 * mean } else { mean };
            assert_abs_diff_eq!(activated, number(&term["value"]), epsilon = 1e-4);
            assert!(map[0] != map[1]);
        }
    }
}

#[test]
fn saliency_is_drawn_over_the_crop_with_its_peak_brightest() {
    let sandbox = with_maps_and_photos().trained("");
    let explained =
        sandbox.json(&format!("{EXPLAIN} --row 5 --top 16 --saliency out --images photos"));
    let picture = image::open(sandbox.path("out/row5-0-wings__feathered.png")).unwrap().into_rgb8();
    assert!(picture.width() == picture.height() && picture.pixels().all(|pixel| pixel[1] > 30));
    let map: Vec<_> = list(&explained["contributions"][0]["saliency"])
        .iter()
        .flat_map(list)
        .map(number)
        .collect();
    let peak = cbm_auc::explain::descending(map)[0] as u32;
    let corner = |place: u32| {
        picture.get_pixel(place % 2 * (picture.width() - 1), place / 2 * (picture.height() - 1))[0]
    };
    assert!((0..4).all(|place| place == peak || corner(place) < corner(peak)));
}

#[test]
fn a_report_shows_the_photographs_that_it_can_and_names_the_rest() {
    let sandbox = with_maps_and_photos().trained("");
    sandbox.write("photos/4.png", "not a picture");
    std::fs::remove_file(sandbox.path("photos/9.png")).unwrap();
    sandbox.refuses(
        "report run --features data.bin --images photos -o r.html",
        0,
        &["4.png", "only 15 of 16"],
    );
    assert_eq!(sandbox.text("r.html").matches("data:image/jpeg").count(), 14);
    sandbox.save(
        "outside.bin",
        &Contents { ids: Some(vec!["../photos/0.png".into(); 80]), ..demo_contents(80) },
    );
    sandbox.refuses(
        "report run --features outside.bin --images run -o r.html",
        1,
        &["none of these rows"],
    );
}
